/* Copying the project's files. Everything made here belongs to sandbox_identity(). */
#pragma once

#include "agentd/session/workspace/manifest.h"
#include "agentd/session/workspace/project_scan.h"

/*
 * Makes `tree` hold what the scan copies. `present` lists what it holds already, and files whose
 * originals have not changed are left alone. Git directories and the root's chock.zon are removed.
 * With `clean`, only what git would not check out is copied: the ignored directories.
 */
int copy_files(const struct project_scan *scan, const struct manifest *present, bool clean,
               const char *tree, struct error *error);

/* Writes the root's chock.zon, or with NULL text sees that there is none. */
int copy_policy(const struct project_scan *scan, const char *text, size_t length, const char *tree,
                struct error *error);

/* Gives directories their times. It comes last, since making anything in one changes them. */
int copy_directory_times(const struct project_scan *scan, const char *tree, struct error *error);

/*
 * The stamp that an entry's original had, for the manifest. It ends in '?' if the file was changed
 * so lately that a further change might not show.
 */
NEVER_NULL char *copy_origin(const struct project_scan *scan,
                             const struct project_scan_entry *entry);

/* Makes the scratch directory of the overlay at entry `top`, with a whiteout for what it hides. */
int copy_prepare_overlay(const struct project_scan *scan, size_t top, const char *scratch,
                         struct error *error);

/* Gives a tree to sandbox_identity(), if that is not who we are. */
int copy_hand_over(const char *path, struct error *error);
