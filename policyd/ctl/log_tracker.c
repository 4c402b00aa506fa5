#include "policyd/ctl/log_tracker.h"

#include "common/base/encoding.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/cli/output.h"

#include <inttypes.h>

#define AFTER_A_RESTORE \
    "If it was restored from a backup, run 'chockctl log accept'. Otherwise treat it as stolen"

static int find_memory(const struct log_tracker *tracker, char **path, struct error *error)
{
    AUTO_FREE char *org_id = percent_encode(tracker->release->targets.org_id, "");
    AUTO_FREE char *state = NULL;
    if (tracker->profile->seen == NULL && path_xdg(PATH_STATE, "chockctl", &state, error) < 0) {
        return -1;
    }
    *path =
        xasprintf("%s/log-%s.json", state != NULL ? state : tracker->profile->directory, org_id);
    return 0;
}

static void remember(const struct log_tracker *tracker, const char *path)
{
    AUTO_FREE char *directory = path_parent(path);
    struct error error = {0};
    if (directory_make(directory, 0700, &error) < 0 ||
        last_checkpoint_save(path, &tracker->last, &error) < 0) {
        output_warning("the log's checkpoint is not remembered: %s", error.message);
    }
}

int log_tracker_check_key(const struct tuf_release *release, struct error *error)
{
    if (release->targets.version == 0) {
        return error_set(error, "nothing is published yet. Run 'chockctl publish' first");
    }
    if (log_config_of(&release->targets) == NULL) {
        return error_set(error, "release %" PRId64 " names no log key. Run 'chockctl renew'",
                         release->targets.version);
    }
    return 0;
}

int log_tracker_advance(struct log_tracker *tracker, struct error *error)
{
    AUTO_FREE char *path = NULL;
    if (log_tracker_check_key(tracker->release, error) < 0 ||
        find_memory(tracker, &path, error) < 0) {
        return -1;
    }
    if (tracker->last.note == NULL) {
        last_checkpoint_finish(&tracker->last);
        if (last_checkpoint_load(path, &tracker->last, error) < 0) {
            return error_advise(error, "Remove the file to forget what was seen of the log");
        }
        last_checkpoint_follow(&tracker->last, tracker->release);
    }
    AUTO_FREE char *target = xasprintf("/v1/log?since=%" PRId64, tracker->last.head.size);
    AUTO_JSON cJSON *answer = NULL;
    if (api_call(&tracker->profile->api, target, NULL, &answer, error) < 0) {
        return -1;
    }
    int result = last_checkpoint_advance(&tracker->last, tracker->release, answer, error);
    remember(tracker, path);
    if (result < 0 && error->kind == ERROR_LOG_CONFLICT) {
        return error_advise(error, "Both checkpoints are kept in %s. " AFTER_A_RESTORE, path);
    }
    return result;
}

int log_tracker_compare(struct log_tracker *tracker, const char *note, struct error *error)
{
    const struct tuf_metadata *targets = &tracker->release->targets;
    const struct merkle_head *seen = &tracker->last.head;
    struct merkle_head other;
    if (log_config_signer_of(targets, note) == LOG_CONFIG_UNKNOWN_KEY) {
        return error_set(error, "the checkpoint is not signed by a log key of this organisation");
    }
    if (checkpoint_parse(note, targets->org_id, &other, error) < 0 ||
        ((tracker->last.note == NULL || other.size > seen->size) &&
         log_tracker_advance(tracker, error) < 0)) {
        return -1;
    }
    struct merkle_proof proof = {0};
    if (other.size < seen->size) {
        AUTO_FREE char *target =
            xasprintf("/v1/log?since=%" PRId64 "&until=%" PRId64, other.size, seen->size);
        AUTO_JSON cJSON *answer = NULL;
        if (api_call(&tracker->profile->api, target, NULL, &answer, error) < 0 ||
            merkle_need_proof(answer, "consistency", &proof, error) < 0) {
            return -1;
        }
    }
    if (!merkle_extends(seen, &other, &proof)) {
        error_set(error,
                  "the server's log has forked: it signed a checkpoint of %" PRId64
                  " entries that the %" PRId64 " it shows here do not start with",
                  other.size, seen->size);
        error->kind = ERROR_LOG_CONFLICT;
        return -1;
    }
    return 0;
}

int log_tracker_check_bundle(struct log_tracker *tracker, const cJSON *bundle, struct error *error)
{
    const char *note = json_string(json_get(bundle, "receipt"), "checkpoint");
    if (note != NULL) {
        return log_tracker_compare(tracker, note, error);
    }
    return log_tracker_advance(tracker, error) < 0 ? -1
                                                   : error_set(error, "the server gave no receipt");
}

int log_tracker_check_one_bundle(struct profile *profile, const cJSON *bundle, struct error *error)
{
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    AUTO_LOG_TRACKER struct log_tracker tracker = {.profile = profile, .release = &release};
    if (profile_fetch_latest(profile, &release, error) < 0) {
        return -1;
    }
    return log_tracker_check_bundle(&tracker, bundle, error);
}

static int check_receipt(struct log_tracker *tracker, const cJSON *receipt, struct log_entry *entry,
                         struct error *error)
{
    const char *note = json_string(receipt, "checkpoint");
    struct merkle_head head;
    if (log_tracker_advance(tracker, error) < 0) {
        return -1;
    }
    if (note == NULL) {
        return error_set(error, "the server gave no receipt");
    }
    if (log_tracker_compare(tracker, note, error) < 0 ||
        log_config_open(&tracker->release->targets, note, &head, error) < 0) {
        return -1;
    }
    return receipt_open(receipt, &head, entry, error);
}

void log_tracker_check_act(struct log_tracker *tracker, const cJSON *answer, enum entry_kind kind,
                           const char *field, const char *value)
{
    AUTO_ENTRY struct log_entry entry = {0};
    struct error error = {0};
    if (check_receipt(tracker, json_get(answer, "receipt"), &entry, &error) < 0) {
        output_warning("%s", error.message);
    } else if (!entry_matches(&entry, kind, field, value)) {
        output_warning("the server's receipt is for something other than this %s",
                       entry_kind_name(kind));
    }
}

void log_tracker_finish(struct log_tracker *tracker)
{
    last_checkpoint_finish(&tracker->last);
}
