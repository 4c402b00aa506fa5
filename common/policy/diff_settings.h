/* The part of a diff that compares everything but decisions. Private to this directory. */
#pragma once

#include "common/policy/diff.h"

void diff_settings(cJSON *report, const struct policy_change *change);
