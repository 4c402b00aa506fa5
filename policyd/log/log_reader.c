#include "policyd/log/log_reader.h"

#include "common/base/encoding.h"
#include "policyd/http/diagnostics.h"
#include "policyd/log/log_key.h"
#include "policyd/store/log_entries.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static struct log_reader_row *slot_of(const struct log_reader *reader, int64_t index)
{
    return &reader->rows[index % LOG_READER_CACHED_ROWS];
}

static void remember(struct log_reader *reader, const cJSON *row)
{
    AUTO_BUFFER struct buffer hashes = {0};
    int64_t index = json_integer(row, "position", 0);
    if (row != NULL && hex_decode(json_string_or(row, "hashes", ""), &hashes)) {
        struct log_reader_row *slot = slot_of(reader, index);
        free(slot->hashes);
        slot->index = index;
        slot->count = hashes.length / SHA256_SIZE;
        slot->hashes = (uint8_t *)buffer_steal(&hashes);
    }
}

static bool holds(const struct log_reader_row *slot, int level, int64_t last)
{
    return slot->index == last && slot->count > (size_t)level;
}

static int read_subtree(void *context, int level, int64_t last, struct merkle_hash *hash,
                        struct error *error)
{
    struct log_reader *reader = context;
    const struct log_reader_row *slot = slot_of(reader, last);
    if (!holds(slot, level, last)) {
        AUTO_JSON cJSON *row = NULL;
        if (store_entry_at(reader->database, last, &row, error) < 0) {
            return -1;
        }
        remember(reader, row);
    }
    if (!holds(slot, level, last)) {
        return error_set(
            error, "entry %" PRId64 " of the log is missing or damaged: restore a backup", last);
    }
    memcpy(hash->bytes, slot->hashes + (size_t)level * SHA256_SIZE, SHA256_SIZE);
    return 0;
}

int log_reader_open_unsigned(struct database *database, int64_t size, struct log_reader *reader,
                             struct error *error)
{
    *reader = (struct log_reader){
        .database = database,
        .tree = {.read = read_subtree, .context = reader},
        .rows = xcalloc(LOG_READER_CACHED_ROWS, sizeof(*reader->rows)),
    };
    return merkle_open(&reader->tree, size, error);
}

static int open_signed(struct server *server, int64_t size, struct log_reader *reader,
                       struct error *error)
{
    if ((size == 0 && store_log_size(server->database, &size, error) < 0) ||
        log_reader_open_unsigned(server->database, size, reader, error) < 0) {
        return -1;
    }
    struct merkle_head head = merkle_head_of(&reader->tree.edge);
    return log_key_sign(server, &head, &reader->checkpoint, error);
}

int log_reader_open_for_request(struct request *request, int64_t size, struct log_reader *reader,
                                struct error *error)
{
    if (open_signed(request->server, size, reader, error) < 0) {
        return error->kind == ERROR_MISSING_KEY ? request_refuse(request, 409) : -1;
    }
    return 0;
}

int log_reader_open_for_receipts(struct server *server, struct log_reader *reader,
                                 struct error *error)
{
    if (open_signed(server, 0, reader, error) == 0) {
        return 0;
    }
    if (error->kind != ERROR_MISSING_KEY) {
        return -1;
    }
    diagnostic(LEVEL_ERROR, "failure", NULL, "%s", error->message);
    error_clear(error);
    return 0;
}

int log_reader_prove_growth(struct log_reader *reader, int64_t old_size, cJSON *answer,
                            struct error *error)
{
    struct merkle_proof proof;
    if (merkle_prove_consistency(&reader->tree, old_size <= reader->tree.edge.size ? old_size : 0,
                                 &proof, error) < 0) {
        return -1;
    }
    merkle_set_proof(answer, "consistency", &proof);
    return 0;
}

static int set_receipt(struct log_reader *reader, const cJSON *row, cJSON *object, const char *key,
                       struct error *error)
{
    int64_t index = json_integer(row, "position", INT64_MAX);
    struct merkle_proof proof;
    if (reader->checkpoint == NULL || index >= reader->tree.edge.size) {
        json_set(object, key, NULL);
        return 0;
    }
    remember(reader, row);
    if (merkle_prove_inclusion(&reader->tree, index, &proof, error) < 0) {
        return -1;
    }
    cJSON *receipt = json_set(object, key, json_object());
    json_set_integer(receipt, "index", index);
    json_set_string(receipt, "entry", json_string(row, "content"));
    merkle_set_proof(receipt, "proof", &proof);
    json_set_string(receipt, "checkpoint", reader->checkpoint);
    return 0;
}

int log_reader_receipt_at(struct log_reader *reader, int64_t index, cJSON *object, const char *key,
                          struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (store_entry_at(reader->database, index, &row, error) < 0) {
        return -1;
    }
    return set_receipt(reader, row, object, key, error);
}

int log_reader_receipt_of(struct log_reader *reader, enum entry_kind kind, int64_t reference,
                          cJSON *object, const char *key, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (store_entry_of(reader->database, kind, reference, &row, error) < 0) {
        return -1;
    }
    return set_receipt(reader, row, object, key, error);
}

int log_reader_add_receipt(struct request *request, enum entry_kind kind, int64_t reference,
                           struct error *error)
{
    AUTO_LOG_READER struct log_reader reader = {0};
    if (log_reader_open_for_receipts(request->server, &reader, error) < 0) {
        return -1;
    }
    return log_reader_receipt_of(&reader, kind, reference, request->answer, "receipt", error);
}

int log_reader_add_receipt_for_device(struct request *request, enum entry_kind kind,
                                      const char *device, struct error *error)
{
    int64_t reference = 0;
    if (store_device_reference(request->server->database, device, &reference, error) < 0) {
        return -1;
    }
    return log_reader_add_receipt(request, kind, reference, error);
}

void log_reader_finish(struct log_reader *reader)
{
    for (size_t index = 0; reader->rows != NULL && index < LOG_READER_CACHED_ROWS; index++) {
        free(reader->rows[index].hashes);
    }
    free(STEAL(reader->rows));
    free(STEAL(reader->checkpoint));
}
