/*
 * A digest of a cache directory, kept in it, that shows whether anything there was damaged or lost
 * since. It covers each file's name, size and time, and its contents up to `read_limit` bytes.
 * A copy's tree is left to its manifest.
 */
#pragma once

#include "common/base/error.h"

/* It is not synced, since an inventory that is lost only costs the cache. */
int cache_inventory_write(const char *directory, size_t read_limit, struct error *error);

/* False if there is none. */
bool cache_inventory_matches(const char *directory, size_t read_limit);
