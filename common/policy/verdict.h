/* A verdict, put into words and into JSON. */
#pragma once

#include "common/policy/policy.h"

/*
 * One line for a verdict other than allow: the action, the rule with its file, line and reason, and
 * who can change it. It may hold untrusted text.
 */
NEVER_NULL char *policy_verdict_refusal(const struct policy_verdict *verdict, const char *action);

/* The sentence that ends a refusal: who can change the verdict. */
const char *policy_verdict_remedy(const struct policy_verdict *verdict);

/* "chock.zon:12", or the layer's name alone for a rule that is not from a file. */
NEVER_NULL char *policy_rule_place(const struct policy_layer *layer,
                                   const struct policy_rule *rule);

/*
 * Sets decision, layer, file and line, the last two null when unknown. Sets reason if there is one,
 * and rule for one that was written with a host or a program.
 */
void policy_verdict_to_json(const struct policy_verdict *verdict, cJSON *object);
