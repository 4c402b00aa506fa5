#include "policyd/server/logbook.h"

#include "common/base/encoding.h"
#include "policyd/server/log.h"
#include "policyd/server/log_key.h"
#include "policyd/store/entries.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static struct logbook_row *slot_of(const struct logbook *book, int64_t index)
{
    return &book->rows[index % LOGBOOK_CACHED_ROWS];
}

static void remember(struct logbook *book, const cJSON *row)
{
    AUTO_BUFFER struct buffer hashes = {0};
    int64_t index = json_integer(row, "position", 0);
    if (row != NULL && hex_decode(json_string_or(row, "hashes", ""), &hashes)) {
        struct logbook_row *slot = slot_of(book, index);
        free(slot->hashes);
        slot->index = index;
        slot->count = hashes.length / SHA256_SIZE;
        slot->hashes = (uint8_t *)buffer_steal(&hashes);
    }
}

static bool holds(const struct logbook_row *slot, int level, int64_t last)
{
    return slot->index == last && slot->count > (size_t)level;
}

static int read_subtree(void *context, int level, int64_t last, struct merkle_hash *hash,
                        struct error *error)
{
    struct logbook *book = context;
    const struct logbook_row *slot = slot_of(book, last);
    if (!holds(slot, level, last)) {
        AUTO_JSON cJSON *row = NULL;
        if (store_entry_at(book->database, last, &row, error) < 0) {
            return -1;
        }
        remember(book, row);
    }
    if (!holds(slot, level, last)) {
        return error_set(
            error, "entry %" PRId64 " of the log is missing or damaged: restore a backup", last);
    }
    memcpy(hash->bytes, slot->hashes + (size_t)level * SHA256_SIZE, SHA256_SIZE);
    return 0;
}

int logbook_read(struct database *database, int64_t size, struct logbook *book, struct error *error)
{
    *book = (struct logbook){
        .database = database,
        .tree = {.read = read_subtree, .context = book},
        .rows = xcalloc(LOGBOOK_CACHED_ROWS, sizeof(*book->rows)),
    };
    return merkle_open(&book->tree, size, error);
}

static int open_signed(struct server *server, int64_t size, struct logbook *book,
                       struct error *error)
{
    if ((size == 0 && store_log_size(server->database, &size, error) < 0) ||
        logbook_read(server->database, size, book, error) < 0) {
        return -1;
    }
    struct merkle_head head = merkle_head_of(&book->tree.edge);
    return log_key_sign(server, &head, &book->checkpoint, error);
}

int logbook_open_for_request(struct request *request, int64_t size, struct logbook *book,
                             struct error *error)
{
    if (open_signed(request->server, size, book, error) < 0) {
        return error->kind == ERROR_MISSING_KEY ? request_refuse(request, 409) : -1;
    }
    return 0;
}

int logbook_open_for_receipts(struct server *server, struct logbook *book, struct error *error)
{
    if (open_signed(server, 0, book, error) == 0) {
        return 0;
    }
    if (error->kind != ERROR_MISSING_KEY) {
        return -1;
    }
    log_event(LEVEL_ERROR, "failure", NULL, "%s", error->message);
    error_clear(error);
    return 0;
}

int logbook_prove_growth(struct logbook *book, int64_t old_size, cJSON *answer, struct error *error)
{
    struct merkle_proof proof;
    if (merkle_prove_consistency(&book->tree, old_size <= book->tree.edge.size ? old_size : 0,
                                 &proof, error) < 0) {
        return -1;
    }
    merkle_set_proof(answer, "consistency", &proof);
    return 0;
}

static int set_receipt(struct logbook *book, const cJSON *row, cJSON *object, const char *key,
                       struct error *error)
{
    int64_t index = json_integer(row, "position", INT64_MAX);
    struct merkle_proof proof;
    if (book->checkpoint == NULL || index >= book->tree.edge.size) {
        json_set(object, key, NULL);
        return 0;
    }
    remember(book, row);
    if (merkle_prove_inclusion(&book->tree, index, &proof, error) < 0) {
        return -1;
    }
    cJSON *receipt = json_set(object, key, json_object());
    json_set_integer(receipt, "index", index);
    json_set_string(receipt, "entry", json_string(row, "content"));
    merkle_set_proof(receipt, "proof", &proof);
    json_set_string(receipt, "checkpoint", book->checkpoint);
    return 0;
}

int logbook_receipt_at(struct logbook *book, int64_t index, cJSON *object, const char *key,
                       struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (store_entry_at(book->database, index, &row, error) < 0) {
        return -1;
    }
    return set_receipt(book, row, object, key, error);
}

int logbook_receipt_of(struct logbook *book, enum entry_kind kind, int64_t reference, cJSON *object,
                       const char *key, struct error *error)
{
    AUTO_JSON cJSON *row = NULL;
    if (store_entry_of(book->database, kind, reference, &row, error) < 0) {
        return -1;
    }
    return set_receipt(book, row, object, key, error);
}

int logbook_answer(struct request *request, enum entry_kind kind, int64_t reference,
                   struct error *error)
{
    AUTO_LOGBOOK struct logbook book = {0};
    if (logbook_open_for_receipts(request->server, &book, error) < 0) {
        return -1;
    }
    return logbook_receipt_of(&book, kind, reference, request->answer, "receipt", error);
}

int logbook_answer_for_device(struct request *request, enum entry_kind kind, const char *device,
                              struct error *error)
{
    int64_t reference = 0;
    if (store_device_reference(request->server->database, device, &reference, error) < 0) {
        return -1;
    }
    return logbook_answer(request, kind, reference, error);
}

void logbook_finish(struct logbook *book)
{
    for (size_t index = 0; book->rows != NULL && index < LOGBOOK_CACHED_ROWS; index++) {
        free(book->rows[index].hashes);
    }
    free(STEAL(book->rows));
    free(STEAL(book->checkpoint));
}
