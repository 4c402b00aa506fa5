/*
 * Finds the most specific rule of one list, in time that depends on the key and not on the number
 * of rules. Private to this directory.
 */
#pragma once

#include "common/policy/term.h"

/* The rules must outlive the index. */
NEVER_NULL struct rule_index *rule_index_create(const struct policy_rule *rules, size_t count);
void rule_index_destroy(struct rule_index *index);

/* The terms of all its rules, in their order. */
const struct terms *rule_index_terms(const struct rule_index *index);

/* Which rules may match with a decision that needs no person: allow or agent_review. */
enum rule_grants {
    GRANTS_ANY,
    GRANTS_EXACT, /* Only those that name the key's action in full. */
    GRANTS_NONE,
};

/* The winning term, or NULL. */
const struct term *rule_index_find(const struct rule_index *index, const struct lookup *lookup,
                                   enum rule_grants grants);
