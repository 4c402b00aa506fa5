/*
 * A name for a change that survives a rebase and that, unlike git's patch id, no other change to
 * the same tree shares. It is a SHA-256 over paths, modes, the exact bytes of each hunk with three
 * lines around it, and which of the places that look alike the hunk is at. No I/O.
 */
#pragma once

#include "common/crypto/digest.h"

/* What `git diff-tree` must be given: each text file comes as one hunk, the same in any version. */
#define CHANGE_ID_DIFF_OPTIONS                                                             \
    "-p", "--full-index", "--no-renames", "--unified=100000000", "--diff-algorithm=myers", \
        "--no-indent-heuristic", "--ignore-submodules=none"

/* Takes that diff, which must not be empty. */
void change_id_of(const char *diff, size_t length, char id[SHA256_HEX_SIZE]);
