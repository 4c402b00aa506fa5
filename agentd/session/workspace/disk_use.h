/* How much of the disk something takes. */
#pragma once

#include "agentd/session/workspace/manifest.h"

/* Measures a tree, or as much of it as can be read. A file with several names is shared out. */
uint64_t disk_use_measure(const char *path);

/* Estimates it from a manifest, at no cost. With `only`, a sorted list, of what that covers. */
uint64_t disk_use_estimate(const struct manifest *manifest, const struct strings *only);

/* Such as "12 KiB" or "1.5 GiB". */
NEVER_NULL char *disk_use_text(uint64_t bytes);
