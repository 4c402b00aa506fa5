/* What one set of ceilings widens and narrows of another. No I/O. */
#pragma once

#include "common/tuf/ceilings.h"

/* Gives a report as common/policy/diff.h describes it. Each list starts with its org.zon. */
int tuf_ceilings_compare(const struct tuf_ceilings *before, const struct tuf_ceilings *after,
                         cJSON **report, struct error *error);
