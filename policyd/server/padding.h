/*
 * A device's envelopes and enrolment may hold fields that this version does not know, and go whole
 * into answers to other people. So each must leave room for the rest of an answer: in depth, in the
 * number of values, and in what escaping adds to its length.
 */
#pragma once

#include "common/base/error.h"

/* `json` need not be valid: whoever reads it next finds that out. */
int padding_check(const char *json, struct error *error);
