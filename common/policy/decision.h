/* The five decisions, and how they add up. */
#pragma once

#include "common/base/error.h"

/* From the narrowest to the widest, so that zeroed memory denies. */
enum policy_decision {
    POLICY_DENY,
    POLICY_AGENT_THEN_HUMAN,
    POLICY_ASK,
    POLICY_AGENT_REVIEW,
    POLICY_ALLOW,
};

/* As files spell them, in the order above, and then NULL. */
extern const char *const policy_decision_names[];

const char *policy_decision_name(enum policy_decision decision);
int policy_decision_parse(const char *name, enum policy_decision *decision, struct error *error);

/* What meets both: the narrower, except that ask with agent_review is agent_then_human. */
enum policy_decision policy_decision_combine(enum policy_decision left, enum policy_decision right);
