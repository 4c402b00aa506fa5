#include "agentd/workspace/git.h"

#include "common/base/encoding.h"
#include "common/base/path.h"
#include "common/base/process.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    OUTPUT_LIMIT = 1 << 30,
    COMPLAINT_LIMIT = 1000,
    LIMITED_SECONDS = 300,
    LIMITED_FILE_BYTES = 1 << 30,
};
static const rlim_t limited_memory_bytes = (rlim_t)3 << 30;

/* Git runs with a project as its directory, so a relative entry would find the project's files. */
static void search_path(struct strings *directories)
{
    const char *path = getenv("PATH");
    AUTO_STRINGS struct strings all = {0};
    strings_split(&all, path != NULL ? path : "", path != NULL ? strlen(path) : 0, ':');
    for (size_t index = 0; index < all.count; index++) {
        if (all.items[index][0] == '/') {
            strings_add(directories, all.items[index]);
        }
    }
    strings_add_unique(directories, "/usr/local/bin");
    strings_add_unique(directories, "/usr/bin");
}

static char *find_program(const char *name)
{
    AUTO_STRINGS struct strings directories = {0};
    search_path(&directories);
    for (size_t index = 0; index < directories.count; index++) {
        AUTO_FREE char *candidate = path_join(directories.items[index], name);
        if (access(candidate, X_OK) == 0) {
            return STEAL(candidate);
        }
    }
    return NULL;
}

bool git_has_lfs(void)
{
    AUTO_FREE char *program = find_program("git-lfs");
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
    search_path(&directories);
    AUTO_FREE char *path = strings_join(&directories, ":");
    git_set_variable(git, "PATH", path);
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
    strings_finish(&git->environment);
    strings_finish(&git->settings);
    *git = (struct git){0};
}

/* Streams are files, so that no command can block on another. */
struct job {
    const char *name;
    int streams[3];
    pid_t pid;
    int status;
};

#define AUTO_JOB CLEANUP(job_finish)
#define JOB_INIT                  \
    {                             \
        .streams = { -1, -1, -1 } \
    }

static void job_finish(struct job *job)
{
    for (size_t index = 0; index < ARRAY_LENGTH(job->streams); index++) {
        fd_close(&job->streams[index]);
    }
}

static int open_streams(struct job *job, const struct buffer *input, struct error *error)
{
    for (size_t index = 0; index < ARRAY_LENGTH(job->streams); index++) {
        if (job->streams[index] < 0) {
            job->streams[index] = memfd_create("git", MFD_CLOEXEC);
        }
        if (job->streams[index] < 0) {
            return error_errno(error, "cannot make a stream for git");
        }
    }
    if (input != NULL && fd_write_all(job->streams[0], input->data, input->length, error) < 0) {
        return -1;
    }
    return lseek(job->streams[0], 0, SEEK_SET) < 0 ? error_errno(error, "cannot rewind") : 0;
}

static void build_environment(const struct git *git, struct strings *environment)
{
    strings_add_vector(environment, strings_vector(&git->environment));
    size_t count = git->settings.count / 2;
    strings_addf(environment, "GIT_CONFIG_COUNT=%zu", count);
    for (size_t index = 0; index < count; index++) {
        char *const *pair = &git->settings.items[2 * index];
        strings_addf(environment, "GIT_CONFIG_KEY_%zu=%s", index, pair[0]);
        strings_addf(environment, "GIT_CONFIG_VALUE_%zu=%s", index, pair[1]);
    }
}

static void limit(pid_t pid)
{
    /* These fail only once the process has ended. */
    prlimit(pid, RLIMIT_CPU, &(struct rlimit){LIMITED_SECONDS, LIMITED_SECONDS}, NULL);
    prlimit(pid, RLIMIT_FSIZE, &(struct rlimit){LIMITED_FILE_BYTES, LIMITED_FILE_BYTES}, NULL);
    prlimit(pid, RLIMIT_DATA, &(struct rlimit){limited_memory_bytes, limited_memory_bytes}, NULL);
}

static int job_start(struct job *job, const struct git *git, const char *const *arguments,
                     const struct buffer *input, struct error *error)
{
    AUTO_STRINGS struct strings argv = {0};
    AUTO_STRINGS struct strings environment = {0};
    job->name = arguments[0];
    /* A git too old to take settings from the environment must stop, and it lacks this option too.
     */
    strings_add_vector(&argv, GIT_ARGUMENTS("git", "--config-env=chock.locale=LC_ALL"));
    strings_add_vector(&argv, arguments);
    build_environment(git, &environment);
    if (open_streams(job, input, error) < 0) {
        return -1;
    }
    if (git->sandbox != NULL) {
        struct sandbox_command command = {
            .argv = &argv,
            .environment = &environment,
            .directory = git->directory,
            .streams = {job->streams[0], job->streams[1], job->streams[2]},
            .timeout_ms = (int64_t)LIMITED_SECONDS * 1000,
        };
        struct sandbox_outcome outcome = {0};
        int result = sandbox_run(git->sandbox, &command, &outcome, error);
        job->status = outcome.status;
        return result;
    }
    AUTO_FREE char *program = find_program("git");
    if (program == NULL) {
        return error_set(error, "git is not installed, or is not in PATH");
    }
    struct process_request request = {
        .argv = strings_vector(&argv),
        .program = program,
        .environment = strings_vector(&environment),
        .directory = git->directory,
        .new_session = true, /* Ctrl-C must not stop it halfway through a change. */
    };
    if (process_start(&request, job->streams, 3, &job->pid, error) < 0) {
        return -1;
    }
    if (git->limited) {
        limit(job->pid);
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
        error_set(error, "git is too old: chock needs version 2.31 or later");
    } else {
        error_set(error, "git %s: %s", job->name, text_trim(said));
    }
}

/* Returns the exit status, or -1. */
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
    AUTO_JOB struct job job = JOB_INIT;
    return job_start(&job, git, arguments, input, error) < 0 ? -1 : job_wait(&job, output, error);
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
    AUTO_JOB struct job job = JOB_INIT;
    job.streams[1] = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (job.streams[1] < 0) {
        return error_errno(error, "cannot create %s", path);
    }
    if (job_start(&job, git, arguments, input, error) < 0) {
        return -1;
    }
    return job_wait(&job, NULL, error) != 0 ? -1 : 0;
}

int git_run_from_file(const struct git *git, const char *const *arguments, const char *path,
                      struct error *error)
{
    AUTO_JOB struct job job = JOB_INIT;
    job.streams[0] = open(path, O_RDONLY | O_CLOEXEC);
    if (job.streams[0] < 0) {
        return error_errno(error, "cannot open %s", path);
    }
    if (job_start(&job, git, arguments, NULL, error) < 0) {
        return -1;
    }
    return job_wait(&job, NULL, error) != 0 ? -1 : 0;
}

int git_run_together(const struct git *git, const struct git_query *queries, size_t count,
                     struct error *error)
{
    AUTO_FREE struct job *jobs = xcalloc(count, sizeof(*jobs));
    int result = 0;
    size_t started = 0;
    for (; started < count && result == 0; started++) {
        jobs[started] = (struct job)JOB_INIT;
        result = job_start(&jobs[started], git, queries[started].arguments, NULL, error);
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

bool git_is_id(const char *text)
{
    return hex_is_valid(text, 40) || hex_is_valid(text, 64);
}
