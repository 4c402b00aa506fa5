/*
 * A client's memory of the server's log: the last checkpoint that it saw. It moves only to one that
 * is proved to extend it, or to the start of an epoch that a signed release opens.
 */
#pragma once

#include "common/tlog/charter.h"
#include "common/tuf/client.h"

#include <errno.h>

/* `{0}` has seen nothing. */
struct witness {
    int64_t epoch;
    int64_t root_version; /* Under which the epoch was read. */
    struct merkle_head head;
    char *note;       /* The checkpoint of `head`; NULL at the start of an epoch. */
    cJSON *conflicts; /* [{time, remembered, offered}]: checkpoints, kept as evidence. */
};

#define AUTO_WITNESS CLEANUP(witness_finish)

/* An absent file has seen nothing. */
int witness_load(const char *path, struct witness *witness, struct error *error);
int witness_save(const char *path, const struct witness *witness, struct error *error);

/* Whether a verified release accepts a break in the log that this witness has yet to follow. */
bool witness_is_behind(const struct witness *witness, const struct tuf_release *release);

/* Follows such a break. Call it before asking the server for a proof from `head.size`. */
void witness_follow(struct witness *witness, const struct tuf_release *release);

/*
 * Takes the server's {"checkpoint", "consistency"}. A conflict leaves `head` as it was, and joins
 * `conflicts`.
 */
int witness_advance(struct witness *witness, const struct tuf_release *release, const cJSON *answer,
                    struct error *error);

void witness_finish(struct witness *witness);
