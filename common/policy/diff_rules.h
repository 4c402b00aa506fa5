/* The part of a diff that compares decisions. Private to this directory. */
#pragma once

#include "common/policy/diff.h"

/* The most that any project can get. */
void diff_caps(cJSON *report, const struct policy_change *change);

/* What a project that says nothing gets, where .defaults is the cause. */
void diff_defaults(cJSON *report, const struct policy_change *change);
