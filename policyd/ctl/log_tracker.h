/*
 * Checks that the server's log extends the last checkpoint that this chockctl saw. That checkpoint
 * is in log-ORG_ID.json: in the administrator's directory, or under --root in
 * ~/.local/state/chockctl.
 */
#pragma once

#include "common/tlog/last_checkpoint.h"
#include "common/tlog/receipt.h"
#include "policyd/ctl/profile.h"

/* Its first two fields are borrowed, and set by the caller. */
struct log_tracker {
    struct profile *profile;
    const struct tuf_release *release;
    struct last_checkpoint last;
};

#define AUTO_LOG_TRACKER CLEANUP(log_tracker_finish)

/* Fails, with advice, unless the release names the key that signs checkpoints. */
int log_tracker_check_key(const struct tuf_release *release, struct error *error);

/* Demands proof that the log has only grown, and remembers the result. See ERROR_LOG_CONFLICT. */
int log_tracker_advance(struct log_tracker *tracker, struct error *error);

/* Demands proof that a checkpoint from anywhere else belongs to the same history. */
int log_tracker_compare(struct log_tracker *tracker, const char *note, struct error *error);

/* Both, for a bundle that the server has just sent. The bundle must have a receipt. */
int log_tracker_check_bundle(struct log_tracker *tracker, const cJSON *bundle, struct error *error);

/* The same, and it fetches the release itself. */
int log_tracker_check_one_bundle(struct profile *profile, const cJSON *bundle, struct error *error);

/*
 * Checks that `answer` has a receipt for an entry with this field. The act is done either way, and
 * a halt must never wait for the log, so it only warns.
 */
void log_tracker_check_act(struct log_tracker *tracker, const cJSON *answer, enum entry_kind kind,
                           const char *field, const char *value);

void log_tracker_finish(struct log_tracker *tracker);
