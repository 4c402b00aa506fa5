/* Telling quickly that nothing at all has happened in a copy, so that git need not be asked. */
#pragma once

#include "agentd/workspace/manifest.h"

#include <time.h>

/* In a larger tree, a look that finds a change wastes more than one that finds none saves. */
enum { GLANCE_MOST_ENTRIES = 10000 };

/* `{0}` has seen nothing. */
struct glance {
    struct manifest seen; /* In the order of a walk. Empty if it could not vouch for the tree. */
    bool too_large;
};

/* Notes every entry's stamp. It changes nothing in the tree, which may be in use. */
void glance_take(struct glance *glance, const char *tree);

/* True only if nothing was written, added, moved or removed since glance_take began. */
bool glance_holds(const struct glance *glance, const char *tree);

void glance_finish(struct glance *glance);
