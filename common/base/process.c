#include "common/base/process.h"

#include "common/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_FDS = 16,
    DEFAULT_OUTPUT_LIMIT = 256 << 20,
    ERRORS_LIMIT = 64 << 10,
};

/* Goes by way of high numbers, so that placing one descriptor cannot overwrite the next. */
static int arrange_fds(posix_spawn_file_actions_t *actions, const int *fds, int count)
{
    int spare = count;
    int failure = 0;
    for (int index = 0; index < count; index++) {
        spare = fds[index] >= spare ? fds[index] + 1 : spare;
    }
    for (int index = 0; index < count && failure == 0; index++) {
        if (fds[index] >= 0) {
            failure = posix_spawn_file_actions_adddup2(actions, fds[index], spare + index);
        }
    }
    for (int index = 0; index < count && failure == 0; index++) {
        failure = fds[index] >= 0
                      ? posix_spawn_file_actions_adddup2(actions, spare + index, index)
                      : posix_spawn_file_actions_addopen(actions, index, "/dev/null", O_RDWR, 0);
    }
    return failure != 0 ? failure : posix_spawn_file_actions_addclosefrom_np(actions, count);
}

int process_start(const struct process_request *request, const int *fds, size_t fd_count,
                  pid_t *pid, struct error *error)
{
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                  (request->new_session ? POSIX_SPAWN_SETSID : 0)));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = fd_count > MAX_FDS ? EMFILE : arrange_fds(&actions, fds, (int)fd_count);
    if (failure == 0 && request->directory != NULL) {
        failure = posix_spawn_file_actions_addchdir_np(&actions, request->directory);
    }
    if (failure == 0) {
        const char *program = request->program != NULL ? request->program : request->argv[0];
        char *const *environment = (char *const *)request->environment;
        failure = posix_spawnp(pid, program, &actions, &attributes, (char *const *)request->argv,
                               environment != NULL ? environment : environ);
    }
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    errno = failure;
    return failure != 0 ? error_errno(error, "cannot run %s", request->argv[0]) : 0;
}

int process_wait(pid_t pid)
{
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0) {
        return -1;
    }
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* A file rather than a pipe: writing it can neither block nor raise SIGPIPE. */
static int input_file(const void *input, size_t length, struct error *error)
{
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0) {
        return error_errno(error, "cannot hold a program's input");
    }
    if (fd_write_all(fd, input, length, error) < 0) {
        return -1;
    }
    return lseek(fd, 0, SEEK_SET) < 0 ? error_errno(error, "cannot rewind") : fd_steal(&fd);
}

/* Reads both streams to their ends. False if the output was too much, or could not be read. */
static bool collect(int output, int errors, struct process_result *result)
{
    struct pollfd streams[] = {{.fd = output, .events = POLLIN}, {.fd = errors, .events = POLLIN}};
    struct buffer *targets[] = {&result->output, &result->errors};
    while (streams[0].fd >= 0 || streams[1].fd >= 0) {
        if (TEMP_FAILURE_RETRY(poll(streams, 2, -1)) < 0) {
            return false;
        }
        for (size_t index = 0; index < 2; index++) {
            if (streams[index].revents == 0) {
                continue;
            }
            char chunk[32768];
            ssize_t count = TEMP_FAILURE_RETRY(read(streams[index].fd, chunk, sizeof(chunk)));
            if (count <= 0) {
                streams[index].fd = -1;
            } else if (!buffer_append(targets[index], chunk, (size_t)count) && index == 0) {
                return false;
            }
        }
    }
    return true;
}

int process_run(const struct process_request *request, const void *input, size_t input_length,
                struct process_result *result, struct error *error)
{
    AUTO_CLOSE int input_fd = input_file(input, input_length, error);
    if (input_fd < 0) {
        return -1;
    }
    int output[2] = {-1, -1};
    int errors[2] = {-1, -1};
    pid_t pid = 0;
    int started =
        pipe2(output, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0
            ? error_errno(error, "cannot make a pipe")
            : process_start(request, (int[]){input_fd, output[1], errors[1]}, 3, &pid, error);
    AUTO_CLOSE int output_end = output[0];
    AUTO_CLOSE int errors_end = errors[0];
    fd_close(&output[1]);
    fd_close(&errors[1]);
    if (started < 0) {
        return -1;
    }
    result->output.limit = result->output.limit > 0 ? result->output.limit : DEFAULT_OUTPUT_LIMIT;
    result->errors.limit = ERRORS_LIMIT;
    bool complete = collect(output_end, errors_end, result);
    if (!complete) {
        kill(pid, SIGKILL);
    }
    result->status = process_wait(pid);
    if (!complete) {
        return error_set(error, "%s printed more than the limit of %zu bytes", request->argv[0],
                         result->output.limit);
    }
    return 0;
}

void process_result_finish(struct process_result *result)
{
    buffer_finish(&result->output);
    buffer_finish(&result->errors);
}
