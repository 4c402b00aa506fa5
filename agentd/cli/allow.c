/* chock allow: grants something to a running session, for as long as it runs. */
#include "agentd/cli/commands.h"

#include "agentd/cli/policy_subject.h"
#include "agentd/cli/running_session.h"
#include "agentd/protocol/person_requests.h"
#include "agentd/protocol/session_messages.h"
#include "agentd/session/workspace/project.h"
#include "agentd/state/policy_files.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/policy/action.h"

#include <string.h>

enum { HTTPS_PORT = 443 };

static int grant(const char *id, const char *action, struct error *error)
{
    AUTO_JSON cJSON *request = message_body(REQUEST_ALLOW);
    AUTO_MESSAGE struct message done = {0};
    json_set_string(request, "action", action);
    AUTO_CLOSE int session = running_session_ask(id, request, MESSAGE_DONE, &done, error);
    if (session < 0) {
        return -1;
    }
    if (text_starts_with(action, ACTION_SERVE ".")) {
        output_line("127.0.0.1:%u leads into session %s until it ends (%s).", action_port(action),
                    id, action);
    } else {
        output_line("Allowed %s until session %s ends.", action, id);
    }
    return 0;
}

static int allow(const char *id, const char *text, const struct policy *policy, struct error *error)
{
    const char *digits = text + (text[0] == ':' ? 1 : 0);
    if (digits[0] != '\0' && digits[strspn(digits, "0123456789")] == '\0') {
        AUTO_FREE char *action = xasprintf(ACTION_SERVE ".%s", digits);
        return action_port(action) != 0
                   ? grant(id, action, error)
                   : error_set(error, "%s is not a port from 1 to 65535", digits);
    }
    AUTO_POLICY_SUBJECT struct policy_subject subject = {0};
    if (policy_subject_read(text, NULL, policy, &subject, error) < 0 ||
        grant(id, subject.action, error) < 0) {
        return -1;
    }
    /* The name of a fetch has no port, so it would be wider than a host with an unusual one. */
    const char *fetch = subject.also.count > 0 ? subject.also.items[0] : "";
    struct error refusal = {0};
    if (subject.fetch_port == HTTPS_PORT && text_starts_with(fetch, ACTION_FETCH ".") &&
        grant(id, fetch, &refusal) < 0) {
        output_warning("%s", refusal.message);
    }
    return 0;
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_FREE char *id = NULL;
    AUTO_FREE char *root = NULL;
    if (project_find_root(".", &root, error) < 0 ||
        running_session_find(call->arguments.items[0], &id, error) < 0) {
        return -1;
    }
    /* It only helps to tell a program from a host. The session decides, under its own policy. */
    AUTO_LOADED_POLICY struct loaded_policy loaded = {0};
    if (policy_load(root, NULL, NULL, &loaded, &(struct error){0}) < 0) {
        loaded.policy = policy_create();
    }
    for (size_t index = 1; index < call->arguments.count; index++) {
        if (allow(id, call->arguments.items[index], loaded.policy, error) < 0) {
            return -1;
        }
    }
    return 0;
}

const struct cli_command allow_command = {
    .name = "allow",
    .arguments = "ID ACTION...",
    .summary = "grant something to a running session",
    .details =
        "ACTION is an action, a host such as pypi.org or example.com:8080, a program, or a port\n"
        "to serve such as 3000. The grant ends with the session, and lifts no deny.",
    .min_arguments = 2,
    .max_arguments = CLI_ANY_NUMBER,
    .run = run,
};
