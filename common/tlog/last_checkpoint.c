#include "common/tlog/last_checkpoint.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/crypto/checksum.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    LAST_CHECKPOINT_VERSION = 1,
    MAX_CONFLICTS = 16,
    LAST_CHECKPOINT_LIMIT = 1 << 20,
};

static int read_fields(const cJSON *stored, struct last_checkpoint *last, struct error *error)
{
    const char *note = json_string(stored, "checkpoint");
    cJSON *conflicts = NULL;
    if (json_need_version(stored, LAST_CHECKPOINT_VERSION, error) < 0 ||
        json_need_integer(stored, "epoch", &last->epoch, error) < 0 ||
        json_need_integer(stored, "root_version", &last->root_version, error) < 0 ||
        json_need_integer(stored, "size", &last->head.size, error) < 0 ||
        json_need_array(stored, "conflicts", &conflicts, error) < 0) {
        return -1;
    }
    if (last->head.size < 0 || !merkle_hash_parse(json_string(stored, "root"), &last->head.root)) {
        return error_set(error, "\"size\" and \"root\" must be those of a tree");
    }
    last->note = note != NULL ? xstrdup(note) : NULL;
    last->conflicts = json_copy(conflicts);
    return 0;
}

int last_checkpoint_load(const char *path, struct last_checkpoint *last, struct error *error)
{
    AUTO_JSON cJSON *stored = NULL;
    struct last_checkpoint loaded = {0};
    if (file_exists(path) && json_read_file(path, LAST_CHECKPOINT_LIMIT, &stored, error) < 0) {
        return -1;
    }
    if (stored != NULL &&
        (checksum_take(stored, error) < 0 || read_fields(stored, &loaded, error) < 0)) {
        return error_wrap(error, "%s", path);
    }
    *last = loaded;
    return 0;
}

int last_checkpoint_save(const char *path, const struct last_checkpoint *last, struct error *error)
{
    AUTO_JSON cJSON *stored = json_object();
    AUTO_FREE char *root = merkle_hash_text(&last->head.root);
    json_set_integer(stored, "version", LAST_CHECKPOINT_VERSION);
    json_set_integer(stored, "epoch", last->epoch);
    json_set_integer(stored, "root_version", last->root_version);
    json_set_integer(stored, "size", last->head.size);
    json_set_string(stored, "root", root);
    json_set_string(stored, "checkpoint", last->note);
    json_set(stored, "conflicts",
             last->conflicts != NULL ? json_copy(last->conflicts) : json_array());
    checksum_add(stored);
    return json_write_file(path, stored, 0644, error);
}

/* An older release must not reopen its epoch. Only a new root undoes one that a thief signed. */
bool last_checkpoint_is_behind(const struct last_checkpoint *last,
                               const struct tuf_release *release)
{
    int64_t epoch = log_config_epoch(log_config_of(&release->targets));
    return epoch > last->epoch ||
           (epoch < last->epoch && release->root_version > last->root_version);
}

void last_checkpoint_follow(struct last_checkpoint *last, const struct tuf_release *release)
{
    if (last_checkpoint_is_behind(last, release)) {
        last->epoch = log_config_epoch(log_config_of(&release->targets));
        last->root_version = release->root_version;
        last->head = log_config_start(log_config_of(&release->targets));
        free(STEAL(last->note));
    }
}

/* The first conflict with each remembered checkpoint is the one that is kept. */
static void keep_conflict(struct last_checkpoint *last, const char *offered)
{
    const char *remembered = last->note != NULL ? last->note : "";
    if (last->conflicts == NULL) {
        last->conflicts = json_array();
    }
    if (json_find(last->conflicts, "remembered", remembered) != NULL) {
        return;
    }
    if (cJSON_GetArraySize(last->conflicts) >= MAX_CONFLICTS) {
        cJSON_DeleteItemFromArray(last->conflicts, 0);
    }
    cJSON *conflict = json_push(last->conflicts, json_object());
    tuf_set_time(conflict, "time", clock_now_ms());
    json_set_string(conflict, "remembered", remembered);
    json_set_string(conflict, "offered", offered);
}

static int refuse(const struct merkle_head *remembered, const struct merkle_head *offered,
                  struct error *error)
{
    if (offered->size < remembered->size) {
        error_set(error,
                  "the server's log was truncated: it has %" PRId64 " entries, and had %" PRId64,
                  offered->size, remembered->size);
    } else {
        error_set(error,
                  "the server's log has forked: its first %" PRId64
                  " entries are not those that it had before",
                  remembered->size);
    }
    error->kind = ERROR_LOG_CONFLICT;
    return -1;
}

int last_checkpoint_advance(struct last_checkpoint *last, const struct tuf_release *release,
                            const cJSON *answer, struct error *error)
{
    const char *note = json_string(answer, "checkpoint");
    struct merkle_head offered;
    struct merkle_proof proof;
    if (note == NULL) {
        return error_set(error, "the server sent no checkpoint");
    }
    if (log_config_open(&release->targets, note, &offered, error) < 0 ||
        merkle_need_proof(answer, "consistency", &proof, error) < 0) {
        return -1;
    }
    if (!merkle_extends(&offered, &last->head, &proof)) {
        keep_conflict(last, note);
        return refuse(&last->head, &offered, error);
    }
    last->head = offered;
    text_replace(&last->note, note);
    return 0;
}

void last_checkpoint_finish(struct last_checkpoint *last)
{
    free(last->note);
    json_release(&last->conflicts);
    *last = (struct last_checkpoint){0};
}
