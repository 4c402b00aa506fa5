#include "sandbox/linux/init.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "sandbox/layer.h"
#include "sandbox/linux/filter.h"
#include "sandbox/linux/identity.h"
#include "sandbox/linux/landlock.h"
#include "sandbox/linux/program.h"
#include "sandbox/linux/protocol.h"
#include "sandbox/linux/root.h"
#include "sandbox/linux/usage.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_TIMED_OUT = 124 };

struct call {
    int channel;
    int network;
    bool is_traced;
    int escapes;  /* The seccomp listener. */
    int children; /* A signalfd for SIGCHLD. */
    int *private_files;
    struct plan_limits limits;
    struct program program;
    pid_t command;
    struct oom_score oom_score;
    struct usage peak;
    struct usage_sleep sleep;
    bool over;
    struct sandbox_outcome outcome;
};

/* Our own opens would wait for us, so when tracing, the session answers the listener instead. */
static int load_tracing_guard(const struct confinement *confinement, struct call *call,
                              struct error *error)
{
    AUTO_BUFFER struct buffer guard = {0};
    AUTO_CLOSE int listener = -1;
    AUTO_JSON cJSON *body = message_body("listener");
    if (filter_compile_guard(&confinement->plan, true, &guard, error) < 0 ||
        filter_load_guard(&guard, &listener, error) < 0) {
        return -1;
    }
    if (listener < 0) {
        return error_set(error, "files cannot be traced under another seccomp listener");
    }
    call->escapes = -1;
    return channel_send_fds(call->channel, body, &listener, 1, error);
}

static int confine(struct confinement *confinement, struct call *call, struct error *error)
{
    if (call->network >= 0 && setns(call->network, CLONE_NEWNET) < 0) {
        error_errno(error, "setns");
        return layer_failed(LAYER_NETWORK, error);
    }
    if (unshare(CLONE_NEWNS) < 0) {
        error_errno(error, "unshare");
        return layer_failed(LAYER_MOUNT, error);
    }
    int private_count = confinement->plan.private_files;
    call->private_files = xcalloc((size_t)private_count, sizeof(int));
    if (root_mount_proc(error) < 0 ||
        (private_count > 0 && root_mount_private(call->private_files, private_count, error) < 0)) {
        return layer_failed(LAYER_MOUNT, error);
    }
    if (unshare(CLONE_NEWIPC) < 0) {
        error_errno(error, "unshare");
        return layer_failed(LAYER_IPC, error);
    }
    if (usage_limit(&call->limits, error) < 0 ||
        usage_open_oom_score(&call->oom_score, error) < 0) {
        return layer_failed(LAYER_LIMITS, error);
    }
    /* Landlock and the guard come last: they forbid the steps above. */
    if (identity_drop_capabilities(error) < 0) {
        return layer_failed(LAYER_CAPABILITIES, error);
    }
    if (landlock_apply(&confinement->landlock, &confinement->plan, error) < 0) {
        return layer_failed(LAYER_LANDLOCK, error);
    }
    if ((call->is_traced ? load_tracing_guard(confinement, call, error)
                         : filter_load_guard(&confinement->guard, &call->escapes, error)) < 0) {
        return layer_failed(LAYER_SECCOMP, error);
    }
    return 0;
}

static int prepare(struct call *call, struct message *request, struct error *error)
{
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    if (signal(SIGCHLD, SIG_DFL) == SIG_ERR || sigprocmask(SIG_BLOCK, &child_signal, NULL) < 0 ||
        (call->children = signalfd(-1, &child_signal, SFD_CLOEXEC)) < 0) {
        return error_errno(error, "cannot watch the command");
    }
    struct program *program = &call->program;
    if (program_init(program, request, error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *answer = message_body("prepared");
    AUTO_FREE char *resolved = program->path != NULL ? realpath(program->path, NULL) : NULL;
    json_set_bytes(answer, "program", resolved != NULL ? resolved : "");
    json_set_bool(answer, "installed", program_is_installed(program));
    int result = channel_send_fds(call->channel, answer, &program->terminal_master,
                                  program->terminal_master >= 0 ? 1 : 0, error);
    fd_close(&program->terminal_master);
    return result;
}

static void end(struct call *call, enum sandbox_ending ending, int status)
{
    if (!call->over) {
        call->over = true;
        call->outcome.ending = ending;
        call->outcome.status = status;
    }
}

static void reap(struct call *call)
{
    struct signalfd_siginfo ignored;
    int status = 0;
    pid_t pid = read(call->children, &ignored, sizeof(ignored)) < 0 ? 0 : 1;
    while (pid > 0 && (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        if (pid != call->command || WIFSTOPPED(status)) {
            continue;
        }
        int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS) {
            end(call, ENDED_BY_SECCOMP, code);
        } else if (code != 0) {
            usage_sample(&call->limits, &call->peak);
            end(call, usage_blame(&call->limits, &call->peak), code);
        } else {
            end(call, ENDED_BY_ITSELF, 0);
        }
    }
}

static void obey(struct call *call)
{
    struct error error = {0};
    AUTO_MESSAGE struct message request = {0};
    int64_t number = SIGKILL;
    if (channel_expect(call->channel, "signal", HELPER_ANSWER_LIMIT, &request, &error) == 0) {
        number = json_integer(request.body, "number", SIGKILL);
    }
    if (number == SIGKILL) {
        end(call, ENDED_BY_REQUEST, 128 + SIGKILL);
    } else {
        kill(-call->command, (int)number);
    }
}

static void check_limits(struct call *call, int64_t deadline, int64_t *next_sample)
{
    if (clock_timeout_until(deadline) == 0) {
        end(call, ENDED_BY_TIME, STATUS_TIMED_OUT);
    }
    if (clock_timeout_until(*next_sample) == 0) {
        usage_sample(&call->limits, &call->peak);
        *next_sample = clock_monotonic_ms() + USAGE_SAMPLE_MS;
        if (call->limits.memory_bytes > 0 && call->peak.memory_bytes > call->limits.memory_bytes) {
            end(call, ENDED_BY_MEMORY, 128 + SIGKILL);
        }
        if (call->program.never_waits && usage_has_stalled(&call->sleep)) {
            end(call, ENDED_BY_TIME, STATUS_TIMED_OUT);
        }
    }
}

static void watch(struct call *call)
{
    int64_t now = clock_monotonic_ms();
    int64_t deadline = call->program.timeout_ms > 0 ? now + call->program.timeout_ms : 0;
    bool sampling =
        call->limits.memory_bytes > 0 || call->limits.processes > 0 || call->program.never_waits;
    int64_t next_sample = sampling ? now + USAGE_SAMPLE_MS : 0;
    while (!call->over) {
        struct pollfd events[] = {
            {.fd = call->escapes, .events = POLLIN},
            {.fd = call->children, .events = POLLIN},
            {.fd = call->channel, .events = POLLIN},
        };
        int64_t wake =
            deadline == 0 || (sampling && next_sample < deadline) ? next_sample : deadline;
        if (poll(events, ARRAY_LENGTH(events), clock_timeout_until(wake)) < 0 && errno != EINTR) {
            end(call, ENDED_BY_REQUEST, 128 + SIGKILL);
        }
        if (events[0].revents != 0) {
            filter_read_escape(call->escapes, call->outcome.detail, sizeof(call->outcome.detail));
            end(call, ENDED_BY_SECCOMP, 128 + SIGSYS);
        }
        if (events[1].revents != 0) {
            reap(call);
        }
        if (events[2].revents != 0) {
            obey(call);
        }
        check_limits(call, deadline, &next_sample);
    }
}

/* The kernel would do this when we exit, but the answer promises that it has happened. */
static void end_all_processes(void)
{
    do {
        kill(-1, SIGKILL);
    } while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR);
}

static int await_start(struct call *call, size_t private_count, struct error *error)
{
    AUTO_MESSAGE struct message message = {0};
    AUTO_STRINGS struct strings variables = {0};
    AUTO_STRINGS struct strings files = {0};
    if (channel_receive(call->channel, HELPER_REQUEST_LIMIT, &message, error) < 0) {
        return -1;
    }
    if (text_equal(message.type, "start")) {
        return 0;
    }
    if (json_need_bytes_list(message.body, "environment", &variables, error) < 0 ||
        json_need_bytes_list(message.body, "files", &files, error) < 0) {
        return -1;
    }
    if (files.count > private_count) {
        return error_set(error, "the plan has no room for so many private files");
    }
    for (size_t index = 0; index < files.count; index++) {
        if (fd_write_all(call->private_files[index], files.items[index], strlen(files.items[index]),
                         error) < 0) {
            return -1;
        }
    }
    for (size_t index = 0; index < variables.count; index++) {
        strings_set_variable(&call->program.environment, variables.items[index]);
    }
    message_finish(&message);
    return channel_expect(call->channel, "start", HELPER_ANSWER_LIMIT, &message, error);
}

static int serve(struct confinement *confinement, struct call *call, struct error *error)
{
    AUTO_MESSAGE struct message request = {0};
    /* The layers come first, since the command may not have been thought of yet. */
    if (confine(confinement, call, error) < 0 ||
        channel_expect(call->channel, "command", HELPER_REQUEST_LIMIT, &request, error) < 0 ||
        prepare(call, &request, error) < 0 ||
        await_start(call, (size_t)confinement->plan.private_files, error) < 0) {
        return -1;
    }
    call->program.builtin = json_is_true(request.body, "builtin") ? confinement->builtin : NULL;
    if (program_start(&call->program, &call->oom_score, &call->command, error) < 0) {
        text_copy(call->outcome.detail, sizeof(call->outcome.detail), strerror(error->number));
        end(call, ENDED_UNSTARTED, error->number == ENOENT ? 127 : 126);
    }
    watch(call);
    end_all_processes();
    fd_close(&call->program.terminal);

    AUTO_JSON cJSON *answer = message_body("ended");
    json_set_integer(answer, "status", call->outcome.status);
    json_set_integer(answer, "ending", call->outcome.ending);
    json_set_string(answer, "detail", call->outcome.detail);
    return channel_send(call->channel, answer, error);
}

void init_run(struct confinement *confinement, int channel, int network, bool is_traced)
{
    struct error error = {0};
    struct call call = {
        .channel = channel,
        .network = network,
        .is_traced = is_traced,
        .limits = confinement->plan.limits,
    };
    if (confinement->has_cgroup) {
        /* The group counts real use, which spares programs that reserve more than they touch. */
        call.limits.memory_bytes = 0;
        call.limits.processes = call.limits.processes > 0 ? INT32_MAX : 0;
    }
    if (serve(confinement, &call, &error) < 0) {
        channel_send_error(channel, &error);
        _exit(1);
    }
    _exit(0);
}
