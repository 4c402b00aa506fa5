/*
 * Limits on JSON from a device. Its envelopes and enrolment may hold fields that this version does
 * not know, and go whole into answers to other people. So each must leave room for the rest of an
 * answer: in depth, in the number of values, and in what escaping adds to its length.
 */
#pragma once

#include "common/base/error.h"

/* `json` need not be valid: whoever reads it next finds that out. */
int json_limits_check(const char *json, struct error *error);
