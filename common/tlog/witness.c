#include "common/tlog/witness.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/crypto/checksum.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    WITNESS_VERSION = 1,
    MAX_CONFLICTS = 16,
    WITNESS_LIMIT = 1 << 20,
};

static int read_fields(const cJSON *stored, struct witness *witness, struct error *error)
{
    const char *note = json_string(stored, "checkpoint");
    cJSON *conflicts = NULL;
    if (json_need_version(stored, WITNESS_VERSION, error) < 0 ||
        json_need_integer(stored, "epoch", &witness->epoch, error) < 0 ||
        json_need_integer(stored, "root_version", &witness->root_version, error) < 0 ||
        json_need_integer(stored, "size", &witness->head.size, error) < 0 ||
        json_need_array(stored, "conflicts", &conflicts, error) < 0) {
        return -1;
    }
    if (witness->head.size < 0 ||
        !merkle_hash_parse(json_string(stored, "root"), &witness->head.root)) {
        return error_set(error, "\"size\" and \"root\" must be those of a tree");
    }
    witness->note = note != NULL ? xstrdup(note) : NULL;
    witness->conflicts = json_copy(conflicts);
    return 0;
}

int witness_load(const char *path, struct witness *witness, struct error *error)
{
    AUTO_JSON cJSON *stored = NULL;
    struct witness loaded = {0};
    if (file_exists(path) && json_read_file(path, WITNESS_LIMIT, &stored, error) < 0) {
        return -1;
    }
    if (stored != NULL &&
        (checksum_take(stored, error) < 0 || read_fields(stored, &loaded, error) < 0)) {
        return error_wrap(error, "%s", path);
    }
    *witness = loaded;
    return 0;
}

int witness_save(const char *path, const struct witness *witness, struct error *error)
{
    AUTO_JSON cJSON *stored = json_object();
    AUTO_FREE char *root = merkle_hash_text(&witness->head.root);
    json_set_integer(stored, "version", WITNESS_VERSION);
    json_set_integer(stored, "epoch", witness->epoch);
    json_set_integer(stored, "root_version", witness->root_version);
    json_set_integer(stored, "size", witness->head.size);
    json_set_string(stored, "root", root);
    json_set_string(stored, "checkpoint", witness->note);
    json_set(stored, "conflicts",
             witness->conflicts != NULL ? json_copy(witness->conflicts) : json_array());
    checksum_add(stored);
    return json_write_file(path, stored, 0644, error);
}

/* An older release must not reopen its epoch. Only a new root undoes one that a thief signed. */
bool witness_is_behind(const struct witness *witness, const struct tuf_release *release)
{
    int64_t epoch = charter_epoch(charter_of(&release->targets));
    return epoch > witness->epoch ||
           (epoch < witness->epoch && release->root_version > witness->root_version);
}

void witness_follow(struct witness *witness, const struct tuf_release *release)
{
    if (witness_is_behind(witness, release)) {
        witness->epoch = charter_epoch(charter_of(&release->targets));
        witness->root_version = release->root_version;
        witness->head = charter_start(charter_of(&release->targets));
        free(STEAL(witness->note));
    }
}

/* The first conflict with each remembered checkpoint is the one that is kept. */
static void keep_conflict(struct witness *witness, const char *offered)
{
    const char *remembered = witness->note != NULL ? witness->note : "";
    if (witness->conflicts == NULL) {
        witness->conflicts = json_array();
    }
    const cJSON *known = NULL;
    JSON_EACH (known, witness->conflicts) {
        if (text_equal(json_string(known, "remembered"), remembered)) {
            return;
        }
    }
    if (cJSON_GetArraySize(witness->conflicts) >= MAX_CONFLICTS) {
        cJSON_DeleteItemFromArray(witness->conflicts, 0);
    }
    cJSON *conflict = json_push(witness->conflicts, json_object());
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

int witness_advance(struct witness *witness, const struct tuf_release *release, const cJSON *answer,
                    struct error *error)
{
    const char *note = json_string(answer, "checkpoint");
    struct merkle_head offered;
    struct merkle_proof proof;
    if (note == NULL) {
        return error_set(error, "the release names a log, and the server sent no checkpoint");
    }
    if (charter_open(&release->targets, note, &offered, error) < 0 ||
        merkle_need_proof(answer, "consistency", &proof, error) < 0) {
        return -1;
    }
    if (!merkle_extends(&offered, &witness->head, &proof)) {
        keep_conflict(witness, note);
        return refuse(&witness->head, &offered, error);
    }
    witness->head = offered;
    free(witness->note);
    witness->note = xstrdup(note);
    return 0;
}

void witness_finish(struct witness *witness)
{
    free(witness->note);
    json_release(&witness->conflicts);
    *witness = (struct witness){0};
}
