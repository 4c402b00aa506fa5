#include "agentd/state/programs.h"

#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { ALL_FDS = PROGRAM_GIVEN_FDS + PROGRAM_COUNT };

static const char *const names[] = {
    [PROGRAM_HOST] = "chock-host",
    [PROGRAM_LOCAL_HOST] = "chock-local-host",
    [PROGRAM_SESSION] = "chock-session",
    [PROGRAM_SANDBOX] = "chock-sandbox",
};

static int descriptors[PROGRAM_COUNT];
static struct error missing = {.message = "this program has not opened the others"};

void programs_open(void)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    if (self == NULL) {
        error_errno(&missing, "cannot find this program through /proc/self/exe");
        return;
    }
    AUTO_FREE char *beside = path_parent(self);
    AUTO_FREE char *installed = path_absolute(CHOCK_LIBEXEC_FROM_BIN, beside);
    error_clear(&missing);
    for (size_t index = 0; index < PROGRAM_COUNT; index++) {
        /* A build directory holds them all side by side. */
        AUTO_FREE char *path = path_join(file_exists(installed) ? installed : beside, names[index]);
        AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
        /* Moved up, since a standard stream may be closed. */
        descriptors[index] = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, ALL_FDS);
        if (descriptors[index] < 0) {
            error_errno(&missing, "cannot open %s/%s", installed, names[index]);
            error_advise(&missing, "Install all of chock, and link to %s instead of copying it",
                         path_base(self));
            missing.number = 0;
            return;
        }
    }
}

void programs_inherit(void)
{
    prctl(PR_SET_NAME, program_invocation_short_name);
    error_clear(&missing);
    for (int index = 0; index < PROGRAM_COUNT; index++) {
        descriptors[index] = PROGRAM_GIVEN_FDS + index;
        if (fcntl(descriptors[index], F_SETFD, FD_CLOEXEC) < 0) {
            error_set(&missing, "only chock and chock-agentd start this program");
        }
    }
}

int program_descriptor(enum program program, struct error *error)
{
    if (error_is_set(&missing)) {
        *error = missing;
        return -1;
    }
    return descriptors[program];
}

int program_find_sandbox(struct error *error)
{
    return program_descriptor(PROGRAM_SANDBOX, error);
}

static void describe(const struct program_request *request, struct strings *argv, int fds[ALL_FDS])
{
    strings_add(argv, names[request->program]);
    strings_add_vector(argv, request->arguments);
    for (int index = 0; index < ALL_FDS; index++) {
        fds[index] = index < PROGRAM_GIVEN_FDS ? request->fds[index]
                                               : descriptors[index - PROGRAM_GIVEN_FDS];
    }
}

int program_start(const struct program_request *request, pid_t *pid, struct error *error)
{
    AUTO_STRINGS struct strings argv = {0};
    int fds[ALL_FDS];
    describe(request, &argv, fds);
    /* posix_spawn has no form that takes a descriptor. This path does what fexecve would. */
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", PROGRAM_GIVEN_FDS + request->program);
    const struct process_request process = {
        .program = path,
        .argv = strings_vector(&argv),
        .environment = request->without_environment ? (const char *const[]){NULL} : NULL,
        .directory = "/",
        .new_session = true,
    };
    return program_descriptor(request->program, error) < 0
               ? -1
               : process_start(&process, fds, ALL_FDS, pid, error);
}

/* Goes by way of high numbers, so that placing one descriptor cannot overwrite the next. */
static bool place_descriptors(int fds[ALL_FDS])
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int index = 0; index < ALL_FDS; index++) {
        fds[index] = fcntl(fds[index] >= 0 ? fds[index] : null, F_DUPFD_CLOEXEC, ALL_FDS);
    }
    for (int index = 0; index < ALL_FDS; index++) {
        if (dup2(fds[index], index) < 0) {
            return false;
        }
    }
    closefrom(ALL_FDS);
    return true;
}

int program_become(const struct program_request *request, struct error *error)
{
    AUTO_STRINGS struct strings argv = {0};
    int fds[ALL_FDS];
    describe(request, &argv, fds);
    if (program_descriptor(request->program, error) < 0) {
        return -1;
    }
    if (place_descriptors(fds)) {
        fexecve(PROGRAM_GIVEN_FDS + (int)request->program, (char *const *)strings_vector(&argv),
                request->without_environment ? (char *const[]){NULL} : environ);
    }
    return error_errno(error, "cannot run %s", names[request->program]);
}

int program_start_session(int client, bool for_caller, pid_t *pid, struct error *error)
{
    int ends[2];
    if (channel_pair(ends, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const struct program_request request = {
        .program = PROGRAM_SESSION,
        .arguments = {for_caller ? "--" SESSION_FOR_CALLER : NULL},
        .fds = {-1, -1, -1, [SESSION_CLIENT_FD] = client, [SESSION_RECORDER_FD] = theirs},
        .without_environment = for_caller,
    };
    return program_start(&request, pid, error) < 0 ? error_wrap(error, "cannot start a session")
                                                   : fd_steal(&ours);
}
