/*
 * Files that a package manager needs in its cache, and that hold a credential if the address of a
 * registry did. Those that a tool can do without are simply listed as secrets in toolchains.c.
 */
#pragma once

#include "sandbox/plan.h"

/*
 * Masks each such file that does hold one, with a copy that does not. The kind of cache is told by
 * the last name of `cache`, and `real` is where that path leads.
 */
void cache_records_mask(const char *cache, const char *real, struct sandbox_plan *plan);
