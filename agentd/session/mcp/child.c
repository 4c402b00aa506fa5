#include "agentd/session/mcp/child.h"

#include "agentd/session/mcp/search_path.h"
#include "agentd/session/net/relay.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/redact.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { INPUT, OUTPUT, ERRORS, EXIT, PIPE_COUNT };

enum {
    PUMP_MS = 50,
    READ_SIZE = 64 << 10,
    KEPT_ERROR_BYTES = 512,
};

struct child {
    struct strings environment;
    struct sandbox_command command;
    struct call call;
    int network;
    struct relay *relay;
    int ours[PIPE_COUNT];
    int theirs[PIPE_COUNT]; /* The waiter holds EXIT, and closes it when the call is over. */
    struct buffer buffers[PIPE_COUNT];
    struct redactor redactors[PIPE_COUNT]; /* Before any cut, which could halve a secret. */
    bool input_ends;

    pthread_t waiter;
    bool has_waiter;
    struct error wait_failure;
};

static int open_pipes(struct child *child, bool merge_errors, struct error *error)
{
    for (size_t index = 0; index < PIPE_COUNT; index++) {
        int ends[2];
        if (sandbox_pipe(ends, error) < 0) {
            return -1;
        }
        child->ours[index] = ends[index == INPUT ? 1 : 0];
        child->theirs[index] = ends[index == INPUT ? 0 : 1];
        if (fcntl(child->ours[index], F_SETFL, O_NONBLOCK) < 0) {
            return error_errno(error, "cannot set up a pipe");
        }
    }
    const struct strings *secrets = secrets_values(child->call.confinement->secrets);
    child->redactors[merge_errors ? OUTPUT : ERRORS].secrets = secrets;
    child->command.streams[INPUT] = child->theirs[INPUT];
    child->command.streams[OUTPUT] = child->theirs[OUTPUT];
    child->command.streams[ERRORS] = child->theirs[merge_errors ? OUTPUT : ERRORS];
    return 0;
}

/* On a thread, so that the log shows an ending when it happens. */
static void *wait_for_call(void *argument)
{
    struct child *child = argument;
    call_wait(&child->call, &child->wait_failure);
    fd_close(&child->theirs[EXIT]);
    return NULL;
}

static struct child *create(const struct child_settings *settings)
{
    struct child *child = xmalloc(sizeof(*child));
    child->network = -1;
    for (size_t index = 0; index < PIPE_COUNT; index++) {
        child->ours[index] = -1;
        child->theirs[index] = -1;
    }
    strings_add_vector(&child->environment, strings_vector(&settings->confinement->environment));
    if (settings->is_trusted) {
        AUTO_FREE char *search = search_path_guarded(settings->confinement, PROJECT_LAST);
        AUTO_FREE char *assignment = xasprintf("PATH=%s", search);
        strings_set_variable(&child->environment, assignment);
    }
    child->command = (struct sandbox_command){
        .argv = settings->argv,
        .environment = &child->environment,
        .directory = settings->confinement->root,
        .timeout_ms = settings->timeout_ms,
    };
    child->call = (struct call){
        .oversight = settings->oversight,
        .confinement = settings->confinement,
        .command = &child->command,
        .tool = settings->tool,
        .model = settings->model,
        .agent_kind = settings->agent_kind,
        .server = settings->server,
    };
    return child;
}

/* Most servers need no network, so it is asked about only where a rule mentions it. */
static int open_relay(struct child *child, struct error *error)
{
    const struct call *call = &child->call;
    AUTO_FREE char *action = call->server != NULL ? xasprintf("%s.network", call->server) : NULL;
    struct policy_key key = {.action = action, .tool = call->tool};
    if (action == NULL || gate_foresee(call->oversight.gate, &key).rule == NULL) {
        return 0;
    }
    struct gate_request request = {.action = action, .tool = call->tool};
    AUTO_PERMIT struct permit *permit = NULL;
    if (gate_try(call->oversight.gate, &request, &permit, error) < 0) {
        return -1;
    }
    struct relay_settings settings = {
        .oversight = call->oversight,
        .confinement = call->confinement,
        .network = child->network,
        .tool = call->tool,
        .granted_by = action,
        .permit = permit,
    };
    return permit == NULL ? 0 : relay_create(&settings, &child->relay, error);
}

int child_start(const struct child_settings *settings, struct child **child, struct error *error)
{
    AUTO_CHILD struct child *made = create(settings);
    AUTO_PERMIT struct permit *permit = NULL;
    made->network = sandbox_add_network(settings->confinement->sandbox, error);
    made->command.network = made->network;
    if (made->network < 0 || open_pipes(made, settings->merge_errors, error) < 0 ||
        call_prepare(&made->call, error) < 0 ||
        call_request_permit(&made->call, &permit, error) < 0 || open_relay(made, error) < 0 ||
        call_start(&made->call, permit, error) < 0) {
        return -1;
    }
    for (size_t index = INPUT; index <= ERRORS; index++) {
        fd_close(&made->theirs[index]);
    }
    if ((errno = pthread_create(&made->waiter, NULL, wait_for_call, made)) != 0) {
        return error_errno(error, "cannot start a thread");
    }
    made->has_waiter = true;
    *child = STEAL(made);
    return 0;
}

const char *child_action(const struct child *child)
{
    return child->call.action;
}

bool child_has_relay(const struct child *child)
{
    return child->relay != NULL;
}

struct buffer *child_input(struct child *child)
{
    return &child->buffers[INPUT];
}

struct buffer *child_output(struct child *child)
{
    return &child->buffers[OUTPUT];
}

void child_end_input(struct child *child)
{
    child->input_ends = true;
}

static void write_input(struct child *child)
{
    struct buffer *input = &child->buffers[INPUT];
    if (input->length > 0) {
        ssize_t written = write(child->ours[INPUT], input->data, input->length);
        if (written >= 0 || (errno != EAGAIN && errno != EINTR)) {
            buffer_consume(input, written >= 0 ? (size_t)written : input->length);
        }
    }
    if (input->length == 0 && child->input_ends) {
        fd_close(&child->ours[INPUT]);
    }
}

static void read_pipe(struct child *child, size_t index)
{
    char bytes[READ_SIZE];
    struct buffer *buffer = &child->buffers[index];
    ssize_t length = read(child->ours[index], bytes, sizeof(bytes));
    if (length > 0) {
        redactor_add(&child->redactors[index], bytes, (size_t)length, buffer);
    } else if (length == 0 || (errno != EAGAIN && errno != EINTR)) {
        fd_close(&child->ours[index]);
    }
    if (index == ERRORS && buffer->length > KEPT_ERROR_BYTES) {
        buffer_consume(buffer, buffer->length - KEPT_ERROR_BYTES);
    }
}

bool child_pump(struct child *child)
{
    write_input(child);
    bool has_ended = child->ours[EXIT] < 0;
    struct pollfd events[PIPE_COUNT];
    for (size_t index = 0; index < PIPE_COUNT; index++) {
        events[index] = (struct pollfd){.fd = child->ours[index], .events = POLLIN};
    }
    events[INPUT].fd = child_input(child)->length > 0 && !has_ended ? child->ours[INPUT] : -1;
    events[INPUT].events = POLLOUT;
    int ready = poll(events, PIPE_COUNT, has_ended ? 0 : PUMP_MS);
    for (size_t index = OUTPUT; index < PIPE_COUNT; index++) {
        if (events[index].revents != 0) {
            read_pipe(child, index);
        }
    }
    return !has_ended || ready != 0;
}

void child_stop(struct child *child, int64_t grace_ms)
{
    static const int signals[] = {SIGTERM, SIGKILL};
    if (!child->has_waiter) {
        return;
    }
    child_end_input(child);
    size_t kept = child_output(child)->length;
    for (size_t step = 0; step < ARRAY_LENGTH(signals); step++) {
        int64_t deadline_ms = clock_monotonic_ms() + grace_ms;
        while (clock_monotonic_ms() < deadline_ms && child_pump(child)) {
            buffer_truncate(child_output(child), kept);
        }
        if (child->ours[EXIT] >= 0) {
            sandbox_call_signal(child->call.sandboxed, signals[step]);
        }
    }
    pthread_join(child->waiter, NULL);
    child->has_waiter = false;
    for (size_t index = OUTPUT; index < PIPE_COUNT; index++) {
        redactor_flush(&child->redactors[index], &child->buffers[index]);
    }
}

int child_status(const struct child *child)
{
    const struct sandbox_outcome *outcome = &child->call.outcome;
    bool by_itself = !error_is_set(&child->wait_failure) && outcome->ending == ENDED_BY_ITSELF;
    return by_itself ? outcome->status : -1;
}

char *child_describe_ending(const struct child *child)
{
    if (error_is_set(&child->wait_failure)) {
        return xstrdup(child->wait_failure.message);
    }
    AUTO_FREE char *ending = call_describe_ending(&child->call);
    AUTO_FREE char *errors = xstrdup(buffer_text(&child->buffers[ERRORS]));
    const char *said = text_trim(errors);
    if (ending == NULL) {
        ending = xasprintf("it ended with status %d", child->call.outcome.status);
    }
    return xasprintf("%s%s%s", ending, said[0] != '\0' ? ", after saying: " : "", said);
}

void child_release(struct child **child)
{
    AUTO_FREE struct child *released = STEAL(*child);
    if (released == NULL) {
        return;
    }
    child_stop(released, 0);
    call_finish(&released->call);
    relay_release(&released->relay);
    fd_close(&released->network);
    strings_finish(&released->environment);
    for (size_t index = 0; index < PIPE_COUNT; index++) {
        fd_close(&released->ours[index]);
        fd_close(&released->theirs[index]);
        buffer_finish(&released->buffers[index]);
        buffer_finish(&released->redactors[index].held);
    }
}
