#include "agentd/session/workspace/git_job.h"

#include "agentd/session/workspace/project.h"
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

void git_search_path(struct strings *directories)
{
    const char *path = getenv("PATH");
    AUTO_STRINGS struct strings all = {0};
    strings_split(&all, path != NULL ? path : "", path != NULL ? strlen(path) : 0, ':');
    strings_add(&all, "/usr/local/bin");
    strings_add(&all, "/usr/bin");
    for (size_t index = 0; index < all.count; index++) {
        if (!project_owns(all.items[index])) {
            strings_add_unique(directories, all.items[index]);
        }
    }
}

char *git_find_among(const struct strings *directories, const char *name)
{
    for (size_t index = 0; index < directories->count; index++) {
        AUTO_FREE char *candidate = path_join(directories->items[index], name);
        if (access(candidate, X_OK) == 0) {
            return STEAL(candidate);
        }
    }
    return NULL;
}

char *git_find_program(const char *name)
{
    AUTO_STRINGS struct strings directories = {0};
    git_search_path(&directories);
    return git_find_among(&directories, name);
}

void git_job_finish(struct git_job *job)
{
    for (size_t index = 0; index < ARRAY_LENGTH(job->streams); index++) {
        fd_close(&job->streams[index]);
    }
}

static int open_streams(struct git_job *job, const struct buffer *input, struct error *error)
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

int git_job_start(struct git_job *job, const struct git *git, const char *const *arguments,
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
        /* Any file of the copy may be a named pipe, or a link to a device that never ends. */
        strings_addf(&environment, "GIT_ALLOC_LIMIT=%d", LIMITED_FILE_BYTES);
        struct sandbox_command command = {
            .argv = &argv,
            .environment = &environment,
            .directory = git->directory,
            .streams = {job->streams[0], job->streams[1], job->streams[2]},
            .timeout_ms = (int64_t)LIMITED_SECONDS * 1000,
            .never_waits = true,
        };
        struct sandbox_outcome outcome = {0};
        int result = sandbox_run(git->sandbox, &command, &outcome, error);
        job->status = outcome.status;
        job->ending = outcome.ending;
        return result;
    }
    if (git->program == NULL) {
        return error_set(error, "git is not installed, or is not in PATH");
    }
    struct process_request request = {
        .argv = strings_vector(&argv),
        .program = git->program,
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

static void record_complaint(const struct git_job *job, struct error *error)
{
    char said[COMPLAINT_LIMIT + 1] = "";
    if (job->ending == ENDED_BY_DISK_RESERVE) {
        error_set(error, "there is no room on the disk for git to pack the work. Free some space, "
                         "or remove large files from the copy, and try again");
        return;
    }
    if (job->ending == ENDED_BY_TIME) {
        error_set(error,
                  "git %s ran out of time, or waited on a file of the copy such as a named pipe",
                  job->name);
        return;
    }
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

int git_job_wait(struct git_job *job, struct buffer *output, struct error *error)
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
