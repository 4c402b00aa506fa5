#include "agentd/session/workspace/git.h"

#include "agentd/session/workspace/git_job.h"
#include "common/base/encoding.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool git_has_lfs(void)
{
    AUTO_FREE char *program = git_find_program("git-lfs");
    return program != NULL;
}

void git_set_variable(struct git *git, const char *name, const char *value)
{
    AUTO_FREE char *start = xasprintf("%s=", name);
    for (size_t index = 0; index < git->environment.count; index++) {
        if (text_starts_with(git->environment.items[index], start)) {
            free(git->environment.items[index]);
            git->environment.items[index] = xasprintf("%s%s", start, value);
            return;
        }
    }
    strings_addf(&git->environment, "%s%s", start, value);
}

void git_set_setting(struct git *git, const char *key, const char *value)
{
    strings_add(&git->settings, key);
    strings_add(&git->settings, value);
}

void git_borrow_objects(struct git *git, const char *objects)
{
    /* Quoted, because the variable is a list and a path may hold its separator. */
    AUTO_BUFFER struct buffer quoted = {0};
    git_append_quoted(&quoted, objects, strlen(objects));
    git_set_variable(git, "GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted.data);
}

static void init(struct git *git, const char *directory)
{
    static const char *const variables[] = {
        "LC_ALL=C",
        "GIT_OPTIONAL_LOCKS=0",
        "GIT_TERMINAL_PROMPT=0",
        "GIT_NO_LAZY_FETCH=1",
        "GIT_NO_REPLACE_OBJECTS=1",
        "GIT_ALLOW_PROTOCOL=none",
        NULL,
    };
    *git = (struct git){.directory = xstrdup(directory)};
    strings_add_vector(&git->environment, variables);
    AUTO_STRINGS struct strings directories = {0};
    git_search_path(&directories);
    AUTO_FREE char *path = strings_join(&directories, ":");
    git_set_variable(git, "PATH", path);
    git->program = git_find_among(&directories, "git");
    git_set_setting(git, "core.hooksPath", "/dev/null");
    git_set_setting(git, "core.fsmonitor", "");
    git_set_setting(git, "core.protectHFS", "true");
    git_set_setting(git, "core.protectNTFS", "true");
    git_set_setting(git, "gc.auto", "0");
    git_set_setting(git, "maintenance.auto", "false");
    git_set_setting(git, "submodule.recurse", "false");
}

void git_init_real(struct git *git, const char *work_tree)
{
    static const char *const inherited[] = {
        "HOME",     "XDG_CONFIG_HOME",     "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM",
        "SUDO_UID", "GIT_CONFIG_NOSYSTEM",
    };
    init(git, work_tree);
    for (size_t index = 0; index < ARRAY_LENGTH(inherited); index++) {
        const char *value = getenv(inherited[index]);
        if (value != NULL) {
            git_set_variable(git, inherited[index], value);
        }
    }
    AUTO_FREE char *parent = path_parent(work_tree);
    git_set_variable(git, "GIT_CEILING_DIRECTORIES", parent);
}

void git_init_private(struct git *git, const char *git_directory, const char *work_tree)
{
    init(git, work_tree);
    git_set_variable(git, "GIT_DIR", git_directory);
    git_set_variable(git, "GIT_WORK_TREE", work_tree);
    git_set_variable(git, "GIT_CONFIG_NOSYSTEM", "1");
    git_set_variable(git, "GIT_ATTR_NOSYSTEM", "1");
    git_set_setting(git, "core.splitIndex", "false");
    git_set_setting(git, "core.untrackedCache", "false");
    git_set_setting(git, "core.safecrlf", "false");
    git_set_setting(git, "core.fsync", "none");
}

void git_finish(struct git *git)
{
    free(git->directory);
    free(git->program);
    strings_finish(&git->environment);
    strings_finish(&git->settings);
    *git = (struct git){0};
}

int git_try(const struct git *git, const char *const *arguments, const struct buffer *input,
            struct buffer *output, struct error *error)
{
    AUTO_GIT_JOB struct git_job job = GIT_JOB_INIT;
    return git_job_start(&job, git, arguments, input, error) < 0
               ? -1
               : git_job_wait(&job, output, error);
}

int git_run(const struct git *git, const char *const *arguments, const struct buffer *input,
            struct buffer *output, struct error *error)
{
    return git_try(git, arguments, input, output, error) != 0 ? -1 : 0;
}

int git_run_for_id(const struct git *git, const char *const *arguments, const struct buffer *input,
                   char id[GIT_ID_SIZE], struct error *error)
{
    AUTO_BUFFER struct buffer output = {0};
    if (git_run(git, arguments, input, &output, error) < 0) {
        return -1;
    }
    if (output.data == NULL || !git_is_id(text_trim(output.data))) {
        return error_set(error, "git %s printed no object id", arguments[0]);
    }
    text_copy(id, GIT_ID_SIZE, output.data);
    return 0;
}

int git_run_for_list(const struct git *git, const char *const *arguments,
                     const struct buffer *input, char separator, struct strings *list,
                     struct error *error)
{
    AUTO_BUFFER struct buffer output = {0};
    if (git_run(git, arguments, input, &output, error) < 0) {
        return -1;
    }
    strings_split(list, buffer_text(&output), output.length, separator);
    return 0;
}

int git_run_to_file(const struct git *git, const char *const *arguments, const struct buffer *input,
                    const char *path, struct error *error)
{
    AUTO_GIT_JOB struct git_job job = GIT_JOB_INIT;
    job.streams[1] = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (job.streams[1] < 0) {
        return error_errno(error, "cannot create %s", path);
    }
    if (git_job_start(&job, git, arguments, input, error) < 0) {
        return -1;
    }
    return git_job_wait(&job, NULL, error) != 0 ? -1 : 0;
}

int git_run_from_file(const struct git *git, const char *const *arguments, const char *path,
                      struct error *error)
{
    AUTO_GIT_JOB struct git_job job = GIT_JOB_INIT;
    job.streams[0] = open(path, O_RDONLY | O_CLOEXEC);
    if (job.streams[0] < 0) {
        return error_errno(error, "cannot open %s", path);
    }
    if (git_job_start(&job, git, arguments, NULL, error) < 0) {
        return -1;
    }
    return git_job_wait(&job, NULL, error) != 0 ? -1 : 0;
}

int git_run_together(const struct git *git, const struct git_query *queries, size_t count,
                     struct error *error)
{
    AUTO_FREE struct git_job *jobs = xcalloc(count, sizeof(*jobs));
    int result = 0;
    size_t started = 0;
    for (; started < count && result == 0; started++) {
        jobs[started] = (struct git_job)GIT_JOB_INIT;
        result = git_job_start(&jobs[started], git, queries[started].arguments, NULL, error);
    }
    for (size_t index = 0; index < started; index++) {
        struct error later = {0};
        if (jobs[index].pid > 0 &&
            git_job_wait(&jobs[index], queries[index].output, result == 0 ? error : &later) != 0) {
            result = -1;
        }
        git_job_finish(&jobs[index]);
    }
    return result;
}

void git_append_list(struct buffer *input, const char *prefix, const struct strings *list,
                     char terminator)
{
    for (size_t index = 0; index < list->count; index++) {
        buffer_append_text(input, prefix);
        buffer_append_text(input, list->items[index]);
        buffer_append_byte(input, terminator);
    }
}

void git_append_quoted(struct buffer *out, const char *text, size_t length)
{
    buffer_append_byte(out, '"');
    for (size_t index = 0; index < length; index++) {
        if (text[index] == '\n') {
            buffer_append_text(out, "\\n");
            continue;
        }
        if (text[index] == '"' || text[index] == '\\') {
            buffer_append_byte(out, '\\');
        }
        buffer_append_byte(out, text[index]);
    }
    buffer_append_byte(out, '"');
}

static int run_on_paths(const struct git *git, const char *const *arguments,
                        const struct strings *paths, struct error *error)
{
    if (paths == NULL || paths->count == 0) {
        return 0;
    }
    AUTO_BUFFER struct buffer input = {0};
    git_append_list(&input, "", paths, '\0');
    return git_run(git, arguments, &input, NULL, error);
}

int git_update_index(const struct git *git, const struct strings *removed,
                     const struct strings *updated, struct error *error)
{
    if (run_on_paths(git, GIT_ARGUMENTS("update-index", "--force-remove", "-z", "--stdin"), removed,
                     error) < 0) {
        return -1;
    }
    return run_on_paths(
        git, GIT_ARGUMENTS("update-index", "--add", "--remove", "--replace", "-z", "--stdin"),
        updated, error);
}

bool git_is_id(const char *text)
{
    return hex_is_valid(text, 40) || hex_is_valid(text, 64);
}
