/* chock approve: answers a running session's questions from another terminal. */
#include "agentd/cli/commands.h"

#include "agentd/cli/running_session.h"
#include "agentd/protocol/person_requests.h"
#include "agentd/protocol/session_messages.h"
#include "agentd/ui/lines/prompt.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/cli/output.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/* Returns 1 once the session has ended. */
static int hear_session(int session, struct prompt *prompt, struct error *error)
{
    AUTO_MESSAGE struct message message = {0};
    if (channel_receive(session, SESSION_MESSAGE_LIMIT, &message, error) < 0) {
        return error->number == EPIPE ? 1 : -1;
    }
    if (text_equal(message.type, MESSAGE_QUESTION)) {
        prompt_open(prompt, message.body, false);
    } else if (text_equal(message.type, MESSAGE_WITHDRAWN)) {
        prompt_withdraw(prompt, message.body);
    }
    return 0;
}

static int attend(int session, struct error *error)
{
    CLEANUP(prompt_finish) struct prompt prompt = {.input = STDIN_FILENO, .output = stderr};
    for (;;) {
        struct pollfd events[] = {
            {.fd = session, .events = POLLIN},
            {.fd = prompt.question != NULL ? prompt.input : -1, .events = POLLIN},
        };
        if (poll(events, ARRAY_LENGTH(events), -1) < 0 && errno != EINTR) {
            return error_errno(error, "cannot wait for the session");
        }
        if (events[0].revents != 0) {
            int ended = hear_session(session, &prompt, error);
            if (ended != 0) {
                return ended;
            }
            continue;
        }
        AUTO_JSON cJSON *answer = events[1].revents != 0 ? prompt_read(&prompt) : NULL;
        if (answer != NULL && channel_send(session, answer, error) < 0) {
            return -1;
        }
        if (answer != NULL && !isatty(prompt.input)) {
            return 0;
        }
    }
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_FREE char *id = NULL;
    if (running_session_find(strings_vector(&call->arguments)[0], &id, error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *request = message_body(REQUEST_APPROVE);
    AUTO_MESSAGE struct message welcome = {0};
    AUTO_CLOSE int session = running_session_ask(id, request, MESSAGE_WELCOME, &welcome, error);
    if (session < 0) {
        return -1;
    }
    output_note("waiting for questions from session %s", id);
    int result = attend(session, error);
    if (result > 0) {
        error_clear(error);
        output_note("session %s has ended", id);
    }
    return result < 0 ? -1 : 0;
}

const struct cli_command approve_command = {
    .name = "approve",
    .arguments = "[ID]",
    .summary = "answer a running session's questions",
    .details = "On a terminal it stays until the session ends. Otherwise it reads one answer from\n"
               "standard input.",
    .max_arguments = 1,
    .run = run,
};
