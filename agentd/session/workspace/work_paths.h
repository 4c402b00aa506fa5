/*
 * A copy's work as the fewest paths that hold it, so that moving it takes few renames. A new
 * directory is one path, however full. `difference` is always from manifest_scan_difference.
 */
#pragma once

#include "agentd/session/workspace/manifest.h"
#include "agentd/session/workspace/record.h"

/*
 * Adds the topmost paths that were written, made or removed, in order. Each repository's git
 * directory and each overlay is among them, and so is a build directory that mostly changed. With
 * `only`, a sorted list, just what changed at or below its paths is.
 */
void work_paths_find(const struct record *record, const struct manifest *baseline,
                     const struct manifest *difference, const struct strings *only,
                     struct strings *paths);

/* Adds the directories above the paths, and sorts the list, so that parents come first. */
void work_paths_parents(const struct strings *paths, struct strings *parents);

/*
 * Gives `manifest` what the baseline has at and below the paths. Nothing below a build directory is
 * listed: its own entry says that all of it was replaced.
 */
void work_paths_copy_baseline(const struct manifest *baseline, const struct strings *paths,
                              struct manifest *manifest);

/* Marks each entry as ignored or built if the baseline marks its path, or the nearest above it. */
void work_paths_inherit_marks(const struct manifest *baseline, struct manifest *manifest);

struct path_range {
    size_t first;
    size_t count;
};

/* Where a manifest has the entries below the directory. */
struct path_range work_paths_entries_below(const struct manifest *manifest, const char *directory);

/* Whether a sorted list has a path below the directory. */
bool work_paths_reach_below(const struct strings *paths, const char *directory);
