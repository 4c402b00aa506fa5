/* Telling quickly that nothing at all has happened in a copy, so that git need not be asked. */
#pragma once

#include "agentd/session/workspace/manifest.h"

#include <time.h>

/* In a larger tree, a look that finds a change wastes more than one that finds none saves. */
enum { QUICK_CHECK_MOST_ENTRIES = 10000 };

/* `{0}` has seen nothing. */
struct quick_check {
    struct manifest seen; /* In the order of a walk. Empty if it could not vouch for the tree. */
    bool too_large;
};

/* Notes every entry's stamp. It changes nothing in the tree, which may be in use. */
void quick_check_take(struct quick_check *check, const char *tree);

/* True only if nothing was written, added, moved or removed since quick_check_take began. */
bool quick_check_holds(const struct quick_check *check, const char *tree);

void quick_check_finish(struct quick_check *check);
