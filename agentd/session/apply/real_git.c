#include "agentd/session/apply/real_git.h"

#include "agentd/session/apply/lfs.h"
#include "common/base/clock.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { LOCK_PATIENCE_MS = 1000, LOCK_POLL_MS = 10 };

/* The work's .gitattributes could name any filter, and a configured hook could run its files. */
static void disable_programs(struct real_git *real, const struct buffer *listing)
{
    static const char *const parts[] = {"clean", "smudge", "process", "required"};
    AUTO_STRINGS struct strings keys = {0};
    strings_split(&keys, buffer_text(listing), listing->length, '\0');
    for (size_t index = 0; index < keys.count; index++) {
        char *key = keys.items[index];
        if (text_starts_with(key, "hook.") && text_ends_with(key, ".event")) {
            *strrchr(key, '.') = '\0';
            AUTO_FREE char *enabled = xasprintf("%s.enabled", key);
            git_set_setting(&real->git, enabled, "false");
        } else if (text_starts_with(key, "filter.")) {
            *strrchr(key, '.') = '\0';
            if (!text_equal(key, "filter") && !text_equal(key, "filter.lfs")) {
                strings_add_unique(&real->filters, key);
            }
        }
    }
    for (size_t index = 0; index < real->filters.count; index++) {
        for (size_t part = 0; part < ARRAY_LENGTH(parts); part++) {
            AUTO_FREE char *key = xasprintf("%s.%s", real->filters.items[index], parts[part]);
            git_set_setting(&real->git, key, "");
        }
    }
}

static char *steal_line(struct buffer *line)
{
    buffer_truncate(line, line->length > 0 ? line->length - 1 : 0);
    return buffer_steal(line);
}

int real_git_open(struct real_git *real, const char *directory, struct error *error)
{
    AUTO_BUFFER struct buffer own = {0};
    AUTO_BUFFER struct buffer common = {0};
    AUTO_BUFFER struct buffer keys = {0};
    const struct git_query queries[] = {
        {GIT_ARGUMENTS("rev-parse", "--path-format=absolute", "--git-dir"), &own},
        {GIT_ARGUMENTS("rev-parse", "--path-format=absolute", "--git-common-dir"), &common},
        {GIT_ARGUMENTS("config", "-z", "--list", "--name-only"), &keys},
    };
    git_init_real(&real->git, directory);
    if (git_run_together(&real->git, queries, ARRAY_LENGTH(queries), error) < 0) {
        return -1;
    }
    real->git_directory = steal_line(&own);
    real->common_directory = steal_line(&common);
    disable_programs(real, &keys);
    lfs_stay_local(&real->git);
    git_set_setting(&real->git, "core.fsync", "committed,reference,index");
    return 0;
}

const char *real_git_operation(const struct real_git *real, int64_t *changed_ms)
{
    static const char *const markers[][2] = {
        {"rebase-apply/applying", "am"}, {"rebase-apply", "rebase"},
        {"rebase-merge", "rebase"},      {"MERGE_HEAD", "merge"},
        {"REVERT_HEAD", "revert"},       {"CHERRY_PICK_HEAD", "cherry-pick"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(markers); index++) {
        AUTO_FREE char *path = path_join(real->git_directory, markers[index][0]);
        struct stat status;
        if (lstat(path, &status) == 0) {
            *changed_ms = status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000;
            return markers[index][1];
        }
    }
    return NULL;
}

char *real_git_rebased_branch(const struct real_git *real)
{
    static const char *const files[] = {"rebase-merge/head-name", "rebase-apply/head-name"};
    for (size_t index = 0; index < ARRAY_LENGTH(files); index++) {
        AUTO_FREE char *path = path_join(real->git_directory, files[index]);
        AUTO_BUFFER struct buffer name = {0};
        if (file_read(path, PATH_MAX, &name, &(struct error){0}) == 0 &&
            text_starts_with(name.data, "refs/heads/")) {
            return xstrdup(text_trim(name.data));
        }
    }
    return NULL;
}

int real_git_list_others(const struct real_git *real, struct strings *directories,
                         struct error *error)
{
    AUTO_FREE char *linked = path_join(real->common_directory, "worktrees");
    AUTO_STRINGS struct strings lines = {0};
    if (file_exists(linked) &&
        git_run_for_list(&real->git, GIT_ARGUMENTS("worktree", "list", "--porcelain"), NULL, '\n',
                         &lines, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < lines.count; index++) {
        if (text_starts_with(lines.items[index], "worktree ")) {
            AUTO_FREE char *directory = realpath(lines.items[index] + strlen("worktree "), NULL);
            AUTO_FREE char *link = directory != NULL ? path_join(directory, ".git") : NULL;
            if (link != NULL && file_exists(link) && !text_equal(directory, real->git.directory)) {
                strings_add(directories, directory);
            }
        }
    }
    return 0;
}

char *real_git_lock_path(const struct real_git *real, const char *name)
{
    bool shared = text_starts_with(name, "refs/");
    return xasprintf("%s/%s.lock", shared ? real->common_directory : real->git_directory, name);
}

int real_git_await(const struct real_git *real, const char *name, struct error *error)
{
    AUTO_FREE char *path = real_git_lock_path(real, name);
    for (int64_t deadline = clock_monotonic_ms() + LOCK_PATIENCE_MS; file_exists(path);) {
        if (clock_monotonic_ms() > deadline) {
            return error_set(error, "%s exists. If no git command is running, remove that file",
                             path);
        }
        poll(NULL, 0, LOCK_POLL_MS);
    }
    return 0;
}

void real_git_finish(struct real_git *real)
{
    git_finish(&real->git);
    free(real->git_directory);
    free(real->common_directory);
    strings_finish(&real->filters);
    *real = (struct real_git){0};
}
