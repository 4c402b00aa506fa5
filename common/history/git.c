#include "common/history/git.h"

#include "common/base/encoding.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/history/commit.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { OUTPUT_LIMIT = 1 << 30, COMPLAINT_LIMIT = 1000 };

void git_set_variable(struct git *git, const char *name, const char *value)
{
    strings_set_value(&git->environment, name, value);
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

/* Not in commit.c, which would have the sandbox helper load libcrypto. */
bool object_id_is_valid(const char *text)
{
    return text != NULL && (hex_is_valid(text, SHA1_DIGITS) || hex_is_valid(text, SHA256_DIGITS));
}

void git_init(struct git *git, const char *program, const char *directory,
              const char *const *inherited)
{
    static const char *const variables[] = {
        "LC_ALL=C",
        "GIT_OPTIONAL_LOCKS=0",
        "GIT_TERMINAL_PROMPT=0",
        "GIT_NO_LAZY_FETCH=1",
        "GIT_NO_REPLACE_OBJECTS=1",
        "GIT_GRAFT_FILE=/dev/null",
        "GIT_ALLOW_PROTOCOL=none",
    };
    *git = (struct git){.directory = xstrdup(directory),
                        .program = program != NULL ? xstrdup(program) : NULL};
    if (inherited != NULL) {
        strings_add_vector(&git->environment, inherited);
    }
    for (size_t index = 0; index < ARRAY_LENGTH(variables); index++) {
        strings_set_variable(&git->environment, variables[index]);
    }
    git_set_setting(git, "advice.graftFileDeprecated", "false");
    git_set_setting(git, "core.hooksPath", "/dev/null");
    git_set_setting(git, "core.fsmonitor", "");
    git_set_setting(git, "core.protectHFS", "true");
    git_set_setting(git, "core.protectNTFS", "true");
    git_set_setting(git, "gc.auto", "0");
    git_set_setting(git, "maintenance.auto", "false");
    git_set_setting(git, "submodule.recurse", "false");
}

void git_finish(struct git *git)
{
    free(git->directory);
    free(git->program);
    strings_finish(&git->environment);
    strings_finish(&git->settings);
    *git = (struct git){0};
}

/* One process of git. Its streams are files, so that no command can block on another. */
struct job {
    const char *name;
    int streams[3];
    pid_t pid;
    int status;
};

static void job_finish(struct job *job)
{
    for (size_t index = 0; index < ARRAY_LENGTH(job->streams); index++) {
        fd_close(&job->streams[index]);
    }
}

static int open_streams(struct job *job, const int given[3], const struct buffer *input,
                        struct error *error)
{
    for (size_t index = 0; index < ARRAY_LENGTH(job->streams); index++) {
        job->streams[index] = given != NULL && given[index] >= 0
                                  ? fcntl(given[index], F_DUPFD_CLOEXEC, 0)
                                  : memfd_create("git", MFD_CLOEXEC);
        if (job->streams[index] < 0) {
            return error_errno(error, "cannot make a stream for git");
        }
    }
    if (input != NULL && fd_write_all(job->streams[0], input->data, input->length, error) < 0) {
        return -1;
    }
    return lseek(job->streams[0], 0, SEEK_SET) < 0 ? error_errno(error, "cannot rewind") : 0;
}

/* Our settings come after any that the environment has, such as a CI's safe.directory. */
static void build_environment(const struct git *git, struct strings *environment)
{
    uint64_t count = 0;
    const char *inherited = strings_get_variable(&git->environment, "GIT_CONFIG_COUNT");
    text_parse_unsigned(inherited != NULL ? inherited : "0", UINT16_MAX, &count);
    strings_add_vector(environment, strings_vector(&git->environment));
    for (size_t index = 0; index < git->settings.count; index++) {
        AUTO_FREE char *assignment =
            xasprintf("GIT_CONFIG_%s_%u=%s", index % 2 == 0 ? "KEY" : "VALUE",
                      (unsigned)(count + index / 2), git->settings.items[index]);
        strings_set_variable(environment, assignment);
    }
    AUTO_FREE char *total =
        xasprintf("GIT_CONFIG_COUNT=%u", (unsigned)(count + git->settings.count / 2));
    strings_set_variable(environment, total);
}

/* This fails only once the process has ended. */
static void limit(pid_t pid, int resource, uint64_t most)
{
    prlimit(pid, resource, &(struct rlimit){most, most}, NULL);
}

/* In a sandbox it runs to its end. */
static int job_start(struct job *job, const struct git *git, const char *const *arguments,
                     const struct buffer *input, const int streams[3], struct error *error)
{
    AUTO_STRINGS struct strings argv = {0};
    AUTO_STRINGS struct strings environment = {0};
    *job = (struct job){.name = arguments[0], .streams = {-1, -1, -1}};
    /* A git too old to take settings from the environment must stop. It lacks this option too. */
    strings_add_vector(&argv, GIT_ARGUMENTS("git", "--config-env=chock.locale=LC_ALL"));
    strings_add_vector(&argv, arguments);
    build_environment(git, &environment);
    if (open_streams(job, streams, input, error) < 0) {
        return -1;
    }
    if (git->sandbox != NULL) {
        job->status = git->run_in_sandbox(git, &argv, &environment, job->streams, error);
        return job->status < 0 ? -1 : 0;
    }
    if (git->program == NULL) {
        return error_set(error, "git is not installed, or is not in PATH");
    }
    struct process_request request = {
        .argv = strings_vector(&argv),
        .program = git->program,
        .environment = strings_vector(&environment),
        .directory = git->directory,
        .new_session = !git->limited, /* Ctrl-C must not stop a change to a real repository. */
    };
    if (process_start(&request, job->streams, 3, &job->pid, error) < 0) {
        return -1;
    }
    if (git->limited) {
        limit(job->pid, RLIMIT_CPU, git->limits.seconds);
        limit(job->pid, RLIMIT_FSIZE, git->limits.file_bytes);
        limit(job->pid, RLIMIT_DATA, git->limits.memory_bytes);
    }
    return 0;
}

static void record_complaint(const struct job *job, struct error *error)
{
    char said[COMPLAINT_LIMIT + 1] = "";
    if (pread(job->streams[2], said, COMPLAINT_LIMIT, 0) <= 0) {
        error_set(error, "git %s ended with status %d", job->name, job->status);
        return;
    }
    for (char *letter = said; *letter != '\0'; letter++) {
        *letter = *letter == '\n' || *letter == '\t' ? ' ' : *letter;
    }
    if (strstr(said, "unknown option: --config-env") != NULL) {
        error_set(error, "git is too old: install version 2.31 or later");
    } else {
        error_set(error, "git %s: %s", job->name, text_trim(said));
    }
}

static int job_wait(struct job *job, struct buffer *output, struct error *error)
{
    if (job->pid > 0) {
        job->status = process_wait(job->pid);
    }
    if (output != NULL &&
        (lseek(job->streams[1], 0, SEEK_SET) < 0 ||
         fd_read_all(job->streams[1], output->limit > 0 ? output->limit : OUTPUT_LIMIT, output,
                     error) < 0)) {
        return error_wrap(error, "the output of git %s", job->name);
    }
    if (job->status != 0) {
        record_complaint(job, error);
    }
    return job->status;
}

int git_try(const struct git *git, const char *const *arguments, const struct buffer *input,
            struct buffer *output, struct error *error)
{
    CLEANUP(job_finish) struct job job;
    return job_start(&job, git, arguments, input, NULL, error) < 0 ? -1
                                                                   : job_wait(&job, output, error);
}

int git_try_streams(const struct git *git, const char *const *arguments, const struct buffer *input,
                    const int streams[3], struct error *error)
{
    CLEANUP(job_finish) struct job job;
    return job_start(&job, git, arguments, input, streams, error) < 0 ? -1
                                                                      : job_wait(&job, NULL, error);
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
    if (output.data == NULL || !object_id_is_valid(text_trim(output.data))) {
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

int git_find_objects(const struct git *git, const struct buffer *names, struct strings *ids,
                     struct error *error)
{
    AUTO_STRINGS struct strings answers = {0};
    if (names->length > 0 &&
        git_run_for_list(git, GIT_ARGUMENTS("cat-file", "--batch-check=%(objectname)", "--buffer"),
                         names, '\n', &answers, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < answers.count; index++) {
        if (object_id_is_valid(answers.items[index])) {
            strings_add(ids, answers.items[index]);
        }
    }
    return 0;
}

int git_run_to_file(const struct git *git, const char *const *arguments, const struct buffer *input,
                    const char *path, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        return error_errno(error, "cannot create %s", path);
    }
    return git_try_streams(git, arguments, input, (int[]){-1, fd, -1}, error) != 0 ? -1 : 0;
}

int git_run_from_file(const struct git *git, const char *const *arguments, const char *path,
                      struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return error_errno(error, "cannot open %s", path);
    }
    return git_try_streams(git, arguments, NULL, (int[]){fd, -1, -1}, error) != 0 ? -1 : 0;
}

int git_run_together(const struct git *git, const struct git_query *queries, size_t count,
                     struct error *error)
{
    AUTO_FREE struct job *jobs = xcalloc(count, sizeof(*jobs));
    int result = 0;
    size_t started = 0;
    for (; started < count && result == 0; started++) {
        result = job_start(&jobs[started], git, queries[started].arguments, NULL, NULL, error);
    }
    for (size_t index = 0; index < started; index++) {
        struct error later = {0};
        if (jobs[index].pid > 0 &&
            job_wait(&jobs[index], queries[index].output, result == 0 ? error : &later) != 0) {
            result = -1;
        }
        job_finish(&jobs[index]);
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
