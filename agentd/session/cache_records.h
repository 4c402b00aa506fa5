/*
 * Files that a package manager needs in its cache, and that hold a credential if the address of a
 * registry did. Those that a tool can do without are simply listed as secrets in toolchains.c.
 */
#pragma once

#include "common/base/strings.h"

/* Adds each such file that does hold one. The cache is told by the last name of its path. */
void cache_records_find(const char *cache, const char *real, struct strings *paths);
