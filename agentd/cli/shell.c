/* chock shell: the developer's shell, in a running session's sandbox. */
#include "agentd/cli/commands.h"

#include "agentd/cli/running_session.h"
#include "agentd/protocol/person_requests.h"
#include "agentd/protocol/session_messages.h"
#include "agentd/ui/lines/dialogue.h"
#include "agentd/ui/lines/terminal.h"
#include "common/base/file.h"
#include "common/cli/output.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { WATCH_SESSION, WATCH_SIGNALS, WATCH_TERMINAL };

static int watch_signals(struct error *error)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH};
    sigset_t watched;
    sigemptyset(&watched);
    for (size_t index = 0; index < ARRAY_LENGTH(numbers); index++) {
        sigaddset(&watched, numbers[index]);
    }
    int fd = sigprocmask(SIG_BLOCK, &watched, NULL) < 0 ? -1 : signalfd(-1, &watched, SFD_CLOEXEC);
    return fd < 0 ? error_errno(error, "cannot watch for signals") : fd;
}

static int hear_ending(int session, struct error *error)
{
    AUTO_MESSAGE struct message done = {0};
    if (channel_expect(session, MESSAGE_DONE, REQUEST_LIMIT, &done, error) < 0) {
        return error_wrap(error, "the session ended abruptly");
    }
    if (json_string(done.body, "error") != NULL) {
        error_set(error, "%s", json_string(done.body, "error"));
    }
    return (int)json_integer(done.body, "status", -1);
}

static int attend(int session, int signals, struct terminal *terminal, struct error *error)
{
    for (;;) {
        struct pollfd events[WATCH_TERMINAL + TERMINAL_EVENTS] = {
            [WATCH_SESSION] = {session, POLLIN, 0},
            [WATCH_SIGNALS] = {signals, POLLIN, 0},
        };
        terminal_watch(terminal, &events[WATCH_TERMINAL]);
        if (poll(events, ARRAY_LENGTH(events), -1) < 0 && errno != EINTR) {
            return error_errno(error, "cannot wait for the session");
        }
        struct signalfd_siginfo info;
        if (events[WATCH_SIGNALS].revents != 0 && read(signals, &info, sizeof(info)) > 0) {
            if (info.ssi_signo != SIGWINCH) {
                return 128 + (int)info.ssi_signo;
            }
            terminal_resize(terminal);
        }
        terminal_serve(terminal, &events[WATCH_TERMINAL]);
        if (events[WATCH_SESSION].revents != 0) {
            return hear_ending(session, error);
        }
    }
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_FREE char *id = NULL;
    if (running_session_find(strings_vector(&call->arguments)[0], &id, error) < 0) {
        return -1;
    }
    if (!terminal_is_ours(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
        return error_set(error, "a shell needs a terminal for its input and output");
    }
    AUTO_JSON cJSON *request = message_body(REQUEST_SHELL);
    AUTO_MESSAGE struct message streams = {0};
    json_set_string(request, "term", getenv("TERM"));
    AUTO_CLOSE int session = running_session_ask(id, request, MESSAGE_STREAMS, &streams, error);
    AUTO_CLOSE int signals = session < 0 ? -1 : watch_signals(error);
    if (signals < 0) {
        return -1;
    }
    if (streams.fd_count != 1) {
        return error_set(error, "session %s sent no terminal", id);
    }
    output_note("this is the sandbox of session %s. The agent can change what you run here, so "
                "type no secrets",
                id);
    struct meter meter = {0};
    struct terminal terminal;
    terminal_attach(&terminal, fd_steal(&streams.fds[0]), 0, &meter);
    dialogue_tell(session, message_body(MESSAGE_READY));
    int status = attend(session, signals, &terminal, error);
    terminal_detach(&terminal);
    return status;
}

const struct cli_command shell_command = {
    .name = "shell",
    .arguments = "[ID]",
    .summary = "open a shell in a running session's sandbox",
    .details = "It shares the agent's files, /tmp and loopback, and ends with the session.",
    .max_arguments = 1,
    .run = run,
};
