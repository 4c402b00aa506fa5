/* chock approve: answers a running session's questions from another terminal. */
#include "agentd/cli/commands.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/session/plan/runtime_directory.h"
#include "agentd/session/workspace/project.h"
#include "agentd/state/session_list.h"
#include "agentd/ui/lines/prompt.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/cli/output.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

static int find_only_running(const struct host_place *place, const char *root, char **id,
                             struct error *error)
{
    AUTO_SESSION_RECORDS struct session_records records = {0};
    AUTO_STRINGS struct strings running = {0};
    if (host_list_sessions(place, root, &records, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < records.count; index++) {
        if (records.items[index].status == SESSION_RUNNING) {
            strings_add(&running, records.items[index].id);
        }
    }
    AUTO_FREE char *list = strings_join(&running, ", ");
    if (running.count == 0) {
        return error_set(error, "no session of this project is running. To land the work of one "
                                "that has ended: chock apply last");
    }
    if (running.count > 1) {
        return error_set(error, "several sessions are running; name one of %s", list);
    }
    *id = STEAL(list);
    return 0;
}

static int find_session(const struct cli_call *call, char **id, struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    AUTO_SESSION_RECORD struct session_record record = {0};
    AUTO_FREE char *root = NULL;
    if (project_find_root(".", &root, error) < 0 || host_place_find(&place, error) < 0) {
        return -1;
    }
    if (call->arguments.count == 0) {
        return find_only_running(&place, root, id, error);
    }
    if (host_find_session(&place, root, call->arguments.items[0], &record, error) < 0) {
        return -1;
    }
    if (record.status != SESSION_RUNNING) {
        return error_set(error, "session %s is not running", record.id);
    }
    *id = xstrdup(record.id);
    return 0;
}

static int join(const char *id, struct error *error)
{
    AUTO_FREE char *directory = NULL;
    if (runtime_path(id, &directory, error) < 0) {
        return -1;
    }
    AUTO_FREE char *path = path_join(directory, RUNTIME_SOCKET);
    AUTO_MESSAGE struct message welcome = {0};
    AUTO_CLOSE int session = channel_connect(path, error);
    if (session < 0 ||
        channel_expect(session, MESSAGE_WELCOME, SESSION_MESSAGE_LIMIT, &welcome, error) < 0) {
        return error_wrap(error, "session %s", id);
    }
    return fd_steal(&session);
}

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
    AUTO_CLOSE int session = find_session(call, &id, error) < 0 ? -1 : join(id, error);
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
