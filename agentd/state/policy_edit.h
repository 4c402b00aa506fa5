/* Adds rules to a project's real chock.zon, when a person answers "always". */
#pragma once

#include "common/policy/policy.h"

struct policy_edit {
    const char *root;
    const struct policy *policy; /* Its other layers must let the rules take effect. */
    const struct policy_key *keys;
    size_t key_count;
    uint16_t fetch_port; /* See policy_decide_on_port. */
};

/*
 * Gives the narrowest rules that would have every key allowed, and changes nothing. Fails if no
 * added rule can, as under a ceiling that asks, or if the file cannot be written.
 */
int policy_edit_foresee(const struct policy_edit *edit, struct strings *rules, struct error *error);

/* Adds those of them that the file still lacks, and makes the file if there is none. */
int policy_edit_save(const struct policy_edit *edit, struct error *error);
