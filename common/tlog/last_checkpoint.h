/*
 * A client's memory of the server's log: the last checkpoint that it saw. It moves only to one that
 * is proved to extend it, or to the start of an epoch that a signed release opens.
 */
#pragma once

#include "common/tlog/log_config.h"
#include "common/tuf/client.h"

/* `{0}` has seen nothing. */
struct last_checkpoint {
    int64_t epoch;
    int64_t root_version; /* Under which the epoch was read. */
    struct merkle_head head;
    char *note;       /* The checkpoint of `head`; NULL at the start of an epoch. */
    cJSON *conflicts; /* [{time, remembered, offered}]: checkpoints, kept as evidence. */
};

#define AUTO_LAST_CHECKPOINT CLEANUP(last_checkpoint_finish)

/* An absent file has seen nothing. */
int last_checkpoint_load(const char *path, struct last_checkpoint *last, struct error *error);
int last_checkpoint_save(const char *path, const struct last_checkpoint *last, struct error *error);

/* Whether a verified release accepts a break in the log that this client has yet to follow. */
bool last_checkpoint_is_behind(const struct last_checkpoint *last,
                               const struct tuf_release *release);

/* Follows such a break. Call it before asking the server for a proof from `head.size`. */
void last_checkpoint_follow(struct last_checkpoint *last, const struct tuf_release *release);

/*
 * Takes the server's {"checkpoint", "consistency"}. A conflict leaves `head` as it was, and joins
 * `conflicts`.
 */
int last_checkpoint_advance(struct last_checkpoint *last, const struct tuf_release *release,
                            const cJSON *answer, struct error *error);

void last_checkpoint_finish(struct last_checkpoint *last);
