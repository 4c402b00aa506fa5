#include "agentd/session/gate/question.h"

#include "agentd/protocol/session_messages.h"
#include "common/policy/verdict.h"

#include <string.h>

enum {
    LONGEST_SUBJECT = 4096,
    LONGEST_TEXT = 4 << 20,
};

static void set_bounded(cJSON *question, const char *key, const char *text, size_t limit)
{
    if (text == NULL || strlen(text) <= limit) {
        json_set_string(question, key, text);
        return;
    }
    AUTO_FREE char *cut =
        xasprintf("%.*s [and %zu more bytes, not shown]", (int)limit, text, strlen(text) - limit);
    json_set_string(question, key, cut);
}

static char *describe_reason(const struct policy_verdict *verdict)
{
    if (verdict->rule == NULL) {
        return xstrdup("no rule decides it");
    }
    AUTO_FREE char *place = verdict->source->kind == POLICY_LAYER_SHIPPED
                                ? xstrdup("a built-in rule")
                                : policy_rule_place(verdict->source, verdict->rule);
    return verdict->reason != NULL ? xasprintf("%s (%s)", verdict->reason, place)
                                   : xasprintf("%s says to ask", place);
}

cJSON *question_create(const struct gate_request *request, const char *actions,
                       const struct policy_verdict *verdict, const char *session, bool for_reviewer)
{
    AUTO_FREE char *reason = describe_reason(verdict);
    AUTO_FREE char *asker =
        xasprintf("agent %s%s%s, in session %s",
                  request->agent_kind != NULL ? request->agent_kind : POLICY_MAIN_AGENT,
                  request->tool != NULL ? " through " : "",
                  request->tool != NULL ? request->tool : "", session);
    cJSON *question = message_body(MESSAGE_QUESTION);
    json_set_string(question, "action", actions);
    json_set_string(question, "reason", reason);
    json_set_string(question, "asker", asker);
    set_bounded(question, "subject", request->subject,
                for_reviewer ? LONGEST_TEXT : LONGEST_SUBJECT);
    set_bounded(question, "summary", request->summary, LONGEST_TEXT);
    /* Padding must not be able to push the part that matters out of a person's reach. */
    bool is_cut =
        !for_reviewer && request->subject != NULL && strlen(request->subject) > LONGEST_SUBJECT;
    const char *details = request->details == NULL && is_cut ? request->subject : request->details;
    set_bounded(question, "details", details, LONGEST_TEXT);
    json_set_bool(question, "once_only", request->once_only);
    cJSON *choices = json_set(question, "choices", json_object());
    for (const struct gate_choice *choice = request->choices;
         choice != NULL && choice->name != NULL; choice++) {
        json_set_string(choices, choice->name, choice->help);
        if (choice->takes_text) {
            json_set_string(question, "takes_text", choice->name);
        }
    }
    return question;
}
