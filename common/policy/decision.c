#include "common/policy/decision.h"

#include "common/base/text.h"

const char *const policy_decision_names[] = {
    "deny", "agent_then_human", "ask", "agent_review", "allow", NULL,
};

const char *policy_decision_name(enum policy_decision decision)
{
    return policy_decision_names[decision];
}

int policy_decision_parse(const char *name, enum policy_decision *decision, struct error *error)
{
    for (enum policy_decision each = POLICY_DENY; each <= POLICY_ALLOW; each++) {
        if (text_equal(name, policy_decision_names[each])) {
            *decision = each;
            return 0;
        }
    }
    const char *near = text_suggest(name, policy_decision_names);
    error_set(error, "unknown decision '%.80s'", name);
    return near != NULL
               ? error_advise(error, "Did you mean %s?", near)
               : error_advise(error, "Use deny, agent_then_human, ask, agent_review or allow");
}

enum policy_decision policy_decision_combine(enum policy_decision left, enum policy_decision right)
{
    enum policy_decision narrower = left < right ? left : right;
    enum policy_decision wider = left < right ? right : left;
    return narrower == POLICY_ASK && wider == POLICY_AGENT_REVIEW ? POLICY_AGENT_THEN_HUMAN
                                                                  : narrower;
}
