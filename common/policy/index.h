/*
 * Finds the most specific rule of one list, in time that depends on the key and not on the number
 * of rules. Private to this directory.
 */
#pragma once

#include "common/policy/policy.h"

/* The rules must outlive the index. */
NEVER_NULL struct rule_index *rule_index_create(const struct policy_rule *rules, size_t count);
void rule_index_destroy(struct rule_index *index);

/* Which rules may match with a decision that needs no person: allow or agent_review. */
enum rule_grants {
    GRANTS_ANY,
    GRANTS_EXACT, /* Only those that name the key's action in full. */
    GRANTS_NONE,
};

/* The winning rule, or NULL. */
const struct policy_rule *rule_index_find(const struct rule_index *index,
                                          const struct policy_key *key, enum rule_grants grants);
