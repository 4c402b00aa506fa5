/*
 * Holds the server to the last checkpoint that was seen from here. That is log-ORG_ID.json in the
 * administrator's directory, or under --root in ~/.local/state/chockctl.
 */
#pragma once

#include "common/tlog/last_checkpoint.h"
#include "common/tlog/receipt.h"
#include "policyd/ctl/profile.h"

/* Its first two fields are borrowed, and set by the caller. */
struct watch {
    struct profile *profile;
    const struct tuf_release *release;
    struct last_checkpoint last;
};

#define AUTO_WATCH CLEANUP(watch_finish)

/* Fails, with advice, unless the release names the key that signs checkpoints. */
int watch_check_key(const struct tuf_release *release, struct error *error);

/* Demands proof that the log has only grown, and remembers the result. See ERROR_LOG_CONFLICT. */
int watch_advance(struct watch *watch, struct error *error);

/* Demands proof that a checkpoint from anywhere else belongs to the same history. */
int watch_compare(struct watch *watch, const char *note, struct error *error);

/* Both, for a bundle that the server has just sent. The bundle must have a receipt. */
int watch_receipt_of(struct watch *watch, const cJSON *bundle, struct error *error);

/* The same, and it fetches the release itself. */
int watch_bundle(struct profile *profile, const cJSON *bundle, struct error *error);

/*
 * Checks that `answer` has a receipt for an entry with this field. The act is done either way, and
 * a halt must never wait for the log, so it only warns.
 */
void watch_act(struct watch *watch, const cJSON *answer, enum entry_kind kind, const char *field,
               const char *value);

void watch_finish(struct watch *watch);
