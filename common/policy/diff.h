/*
 * What a change of ceiling means, whatever it does to the text. No I/O.
 *
 * A report is {"widens": [CHANGE], "narrows": [CHANGE]}, and docs/releases.md lists the fields of a
 * change. One that cannot be ordered, such as ask to agent_review, is in both lists.
 */
#pragma once

#include "common/policy/policy.h"

/* Two versions of one ceiling. */
struct policy_change {
    const char *name;
    struct policy_layer *before; /* NULL if it is new. */
    struct policy_layer *after;  /* NULL if it is gone. */
    struct policy_layer *org;    /* For a group: the org.zon that will bind with it. */
};

/* A report of no change. */
NEVER_NULL cJSON *policy_diff_create(void);

/* Adds what the change does to rules, defaults and settings. */
void policy_diff_add(cJSON *report, const struct policy_change *change);

/*
 * Adds what a change of org.zon does to the prices under a group's ceiling that has a budget or
 * prices. A group can add a model only while org.zon prices none, so org.zon alone does not show
 * it.
 */
void policy_diff_add_group_prices(cJSON *report, const struct policy_change *org,
                                  struct policy_layer *group);

/* Adds the families of actions, such as "net.connect", in which the ceiling holds nothing back. */
void policy_uncapped_families(const struct policy_layer *ceiling, struct strings *families);
