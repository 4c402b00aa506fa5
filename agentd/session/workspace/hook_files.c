#include "agentd/session/workspace/hook_files.h"

#include "agentd/session/workspace/manifest.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SCRIPT_LIMIT = 1 << 20 };

static const char *const commit_hook_names[] = {
    "pre-commit",       "prepare-commit-msg", "commit-msg",     "post-commit",
    "pre-merge-commit", "applypatch-msg",     "pre-applypatch",
};

/* Never taken for a helper, since git would run them. */
static const char *const other_hook_names[] = {
    "post-applypatch",
    "pre-rebase",
    "post-checkout",
    "post-merge",
    "pre-push",
    "pre-receive",
    "update",
    "proc-receive",
    "post-receive",
    "post-update",
    "pre-auto-gc",
    "post-rewrite",
    "push-to-checkout",
    "reference-transaction",
    "post-index-change",
    "sendemail-validate",
};

/* Of modules, which a script names without the ending. */
static const char *const module_endings[] = {".py", ".rb", ".js", ".pm"};

struct search {
    const struct hook_files_request *request;
    struct hook_files *hooks;
    const char *home;
    const char *main; /* For a linked worktree, the top of the main one. Otherwise NULL. */
    uint64_t bytes;
};

bool commit_hook_is_named(const char *name)
{
    return TEXT_IN_ARRAY(name, commit_hook_names);
}

static bool is_in_project(const struct search *search, const char *path)
{
    const struct hook_files_request *request = search->request;
    return path_is_within(path, request->root) &&
           manifest_git_part(path_below(path, request->root)) == NULL &&
           !path_is_within(path, request->common_directory);
}

static bool is_in_main(const struct search *search, const char *path)
{
    return search->main != NULL && path_is_within(path, search->main) &&
           !path_is_within(path, search->request->common_directory);
}

/*
 * No link among the project's files is followed, since a session may have written it. The same goes
 * for the main worktree, which the copy lacks: the result is NULL if a link there leads out of it.
 */
static char *follow(const struct search *search, const char *start)
{
    AUTO_FREE char *path = xstrdup(start);
    bool is_bound = false;
    for (int step = 0; step < PATH_MOST_LINKS && !is_in_project(search, path); step++) {
        AUTO_STRINGS struct strings link = {0};
        if (path_follow_link(&path, &link) <= 0) {
            break;
        }
        is_bound = is_bound || is_in_main(search, link.items[0]);
    }
    return is_bound && !is_in_main(search, path) && !path_is_within(path, "/usr") ? NULL
                                                                                  : STEAL(path);
}

/* A home directory, or a git directory with its objects and settings. */
static bool holds_too_much(const struct search *search, const char *directory)
{
    AUTO_FREE char *head = path_join(directory, "HEAD");
    return path_is_within(search->home, directory) || file_exists(head);
}

static size_t number_directory(struct hook_files *hooks, const char *path)
{
    size_t number = 0;
    strings_add_unique(&hooks->directories, path);
    while (!text_equal(hooks->directories.items[number], path)) {
        number++;
    }
    return number;
}

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '-';
}

/* A plain word counts only after a slash or a quote: a comment may hold any word. */
static bool mentions(const char *script, const char *name)
{
    size_t length = strlen(name);
    const char *ending = strrchr(name, '.');
    if (ending != NULL && ending != name && TEXT_IN_ARRAY(ending, module_endings)) {
        length = (size_t)(ending - name);
    }
    AUTO_FREE char *word = xstrndup(name, length);
    for (const char *at = strstr(script, word); at != NULL; at = strstr(at + 1, word)) {
        bool starts = at > script &&
                      (ending != NULL ? !is_name_byte(at[-1]) : strchr("/\"'", at[-1]) != NULL);
        if (starts && !is_name_byte(at[length])) {
            return true;
        }
    }
    return false;
}

/* As pre-commit.d and pre-commit.legacy belong to pre-commit. */
static bool belongs_to(const char *name, const char *hook)
{
    return text_starts_with(name, hook) && !isalnum((unsigned char)name[strlen(hook)]) &&
           !text_ends_with(name, ".sample");
}

static void bring(struct search *search, size_t directory, const char *name);

/* Brings what the script at `source` names in a directory. */
static void bring_helpers(struct search *search, size_t directory, const char *name,
                          const char *source)
{
    const char *parent = search->hooks->directories.items[directory];
    AUTO_BUFFER struct buffer script = {0};
    AUTO_STRINGS struct strings siblings = {0};
    struct stat status;
    if (holds_too_much(search, parent) || stat(source, &status) < 0 || !S_ISREG(status.st_mode)) {
        return;
    }
    if (status.st_size <= SCRIPT_LIMIT) {
        file_read(source, SCRIPT_LIMIT, &script, &(struct error){0});
    }
    directory_list(parent, &siblings, &(struct error){0});
    for (size_t index = 0; index < siblings.count; index++) {
        const char *sibling = siblings.items[index];
        if ((commit_hook_is_named(name) && belongs_to(sibling, name)) ||
            (!TEXT_IN_ARRAY(sibling, other_hook_names) &&
             mentions(buffer_text(&script), sibling))) {
            bring(search, directory, sibling);
        }
    }
}

static void bring_link(struct search *search, size_t number, const char *path)
{
    struct hook_files *hooks = search->hooks;
    struct hook_file *file = &hooks->files[number];
    AUTO_FREE char *target = follow(search, path);
    if (target == NULL) {
        return;
    }
    AUTO_FREE char *parent = path_parent(target);
    if (is_in_project(search, target) || path_is_within(target, "/usr")) {
        file->target = xstrdup(target);
    } else {
        file->target = xstrdup(path_base(target));
        file->target_directory = number_directory(hooks, parent);
        bring(search, file->target_directory, path_base(target));
    }
    bring_helpers(search, hooks->files[number].directory, hooks->files[number].name, target);
}

static bool is_brought(const struct hook_files *hooks, size_t directory, const char *name)
{
    for (size_t index = 0; index < hooks->count; index++) {
        if (hooks->files[index].directory == directory &&
            text_equal(hooks->files[index].name, name)) {
            return true;
        }
    }
    return false;
}

static void bring(struct search *search, size_t directory, const char *name)
{
    struct hook_files *hooks = search->hooks;
    AUTO_FREE char *path = path_join(hooks->directories.items[directory], name);
    struct stat status;
    if (hooks->too_large || manifest_git_part(name) != NULL || is_in_project(search, path) ||
        lstat(path, &status) < 0 || is_brought(hooks, directory, name)) {
        return;
    }
    *ARRAY_PUSH(hooks->files, hooks->count) =
        (struct hook_file){.directory = directory, .name = xstrdup(name), .status = status};
    search->bytes += (uint64_t)status.st_size;
    hooks->too_large =
        hooks->count > HOOK_FILES_MOST_FILES || search->bytes > (uint64_t)HOOK_FILES_MOST_MIB << 20;
    AUTO_STRINGS struct strings children = {0};
    if (S_ISLNK(status.st_mode)) {
        bring_link(search, hooks->count - 1, path);
    } else if (!S_ISDIR(status.st_mode)) {
        bring_helpers(search, directory, name, path);
    } else if (!holds_too_much(search, path)) {
        directory_list(path, &children, &(struct error){0});
    }
    for (size_t index = 0; index < children.count; index++) {
        AUTO_FREE char *child = path_join(name, children.items[index]);
        bring(search, directory, child);
    }
}

/* Makes a directory the one that git takes hooks from. */
static void take_directory(struct search *search, const char *given)
{
    struct hook_files *hooks = search->hooks;
    AUTO_FREE char *directory = follow(search, given);
    hooks->any = hooks->leads_out = directory == NULL;
    if (directory == NULL) {
        hooks->active = number_directory(hooks, "/dev/null");
        text_replace(&hooks->in_project, NULL);
        return;
    }
    hooks->active = number_directory(hooks, directory);
    text_replace(&hooks->in_project, is_in_project(search, directory) ? directory : NULL);
    for (size_t index = 0; index < ARRAY_LENGTH(commit_hook_names); index++) {
        AUTO_FREE char *path = path_join(directory, commit_hook_names[index]);
        if (access(path, X_OK) == 0) {
            hooks->any = true;
            bring(search, hooks->active, commit_hook_names[index]);
        }
    }
}

void hook_files_find(const struct hook_files_request *request, struct hook_files *hooks)
{
    AUTO_FREE char *home = NULL;
    AUTO_FREE char *usual = path_join(request->common_directory, "hooks");
    AUTO_FREE char *real_home =
        path_home(&home, &(struct error){0}) == 0 ? realpath(home, NULL) : NULL;
    const char *common = request->common_directory;
    AUTO_FREE char *main = text_ends_with(common, "/.git") && !path_is_within(common, request->root)
                               ? path_parent(common)
                               : NULL;
    struct search search = {request, hooks, real_home != NULL ? real_home : "/", main, 0};
    /* Even under core.hooksPath, since the hooks there often call the repository's own. */
    take_directory(&search, usual);
    const char *setting = request->setting;
    if (setting != NULL) {
        AUTO_FREE char *path =
            text_starts_with(setting, "~/")
                ? path_absolute(setting + strlen("~/"), search.home)
                : path_absolute(setting[0] != '\0' ? setting : "/dev/null", request->work_tree);
        take_directory(&search, path);
    }
}

void hook_files_describe(const struct hook_files *hooks, struct buffer *out)
{
    buffer_printf(out, "%s %d\n", hooks->directories.items[hooks->active], hooks->any);
    for (size_t index = 0; index < hooks->count; index++) {
        const struct hook_file *file = &hooks->files[index];
        const struct stat *status = &file->status;
        buffer_printf(out, "%zu %s %s %ju %jd %jd.%ld\n", file->directory, file->name,
                      file->target != NULL ? file->target : "", (uintmax_t)status->st_ino,
                      (intmax_t)status->st_size, (intmax_t)status->st_ctim.tv_sec,
                      status->st_ctim.tv_nsec);
    }
}

void hook_files_finish(struct hook_files *hooks)
{
    for (size_t index = 0; index < hooks->count; index++) {
        free(hooks->files[index].name);
        free(hooks->files[index].target);
    }
    free(hooks->files);
    free(hooks->in_project);
    strings_finish(&hooks->directories);
    *hooks = (struct hook_files){0};
}
