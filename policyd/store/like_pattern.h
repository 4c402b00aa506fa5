/* Searching a column for text, which stays text. */
#pragma once

#include "common/base/memory.h"

#define LIKE_ESCAPE " ESCAPE '!'"

/*
 * The value for `LOWER(column) LIKE $1` LIKE_ESCAPE that finds `text` anywhere, in any case of
 * ASCII. NULL matches everything.
 */
NEVER_NULL char *like_anywhere(const char *text);
