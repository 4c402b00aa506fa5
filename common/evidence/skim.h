/*
 * Following a long log's chain on every core. Each line names the hash before it, so stretches of
 * the file can be checked apart, and then joined where one ends as the next begins.
 */
#pragma once

#include "common/evidence/chain.h"

enum {
    SKIM_STRETCH_BYTES = 1 << 20, /* The least that is worth a thread. */
    SKIM_MOST_STRETCHES = 1024,
};

/*
 * Moves `chain` and the descriptor's position past lines that extend the chain, to a count of at
 * most `most`, and returns how many bytes they hold. It may stop early for any reason, and gives no
 * verdict: the caller reads on from there.
 */
int64_t skim_chain(int fd, struct chain *chain, int64_t most);
