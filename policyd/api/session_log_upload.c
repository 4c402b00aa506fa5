#include "policyd/api/session_log_upload.h"

#include "common/base/text.h"
#include "common/bundle/bundle.h"
#include "common/evidence/piece.h"
#include "common/evidence/seal.h"
#include "policyd/store/alert_checks.h"
#include "policyd/store/heads.h"
#include "policyd/store/shipped_logs.h"

#include <inttypes.h>
#include <string.h>

struct upload {
    struct database *database;
    struct seal seal;
    struct shipped_log log;

    /* From the request. */
    int64_t size;
    int64_t piece;
    const char *packed; /* NULL if it only asks where to go on. */
    struct buffer bytes;

    cJSON *heads; /* The session's signed heads that are yet to be met. */
    int64_t missed_head;

    struct error mismatch; /* Why this is not the sealed log. */
};

static void upload_finish(struct upload *upload)
{
    seal_finish(&upload->seal);
    buffer_finish(&upload->bytes);
    json_release(&upload->heads);
}

static int read_request(struct request *request, struct upload *upload, struct error *error)
{
    const cJSON *body = request->body;
    if (json_get(body, "data") == NULL) {
        return 0;
    }
    if (json_need_integer(body, "size", &upload->size, error) < 0) {
        return request_refuse(request, 400);
    }
    if (upload->size < 1 || upload->size > PIECE_LOG_LIMIT) {
        return request_fail(request, 409, error, "a log holds from 1 to %" PRId64 " bytes",
                            PIECE_LOG_LIMIT);
    }
    if (json_need_string(body, "data", &upload->packed, error) < 0 ||
        json_need_integer(body, "piece", &upload->piece, error) < 0) {
        return request_refuse(request, 400);
    }
    size_t length = piece_length(upload->size, upload->piece);
    if (length == 0) {
        return request_fail(request, 400, error, "a log of that size has no piece %" PRId64,
                            upload->piece);
    }
    return piece_unpack(upload->packed, length, &upload->bytes, error) < 0
               ? request_refuse(request, 400)
               : 0;
}

static int find_seal(struct request *request, struct upload *upload, struct error *error)
{
    const char *digest = NULL;
    AUTO_JSON cJSON *row = NULL;
    if (json_need_string(request->body, "seal", &digest, error) < 0) {
        return request_refuse(request, 400);
    }
    if (store_seal_by_digest(upload->database, json_string(request->caller, "id"), digest, &row,
                             error) < 0) {
        return -1;
    }
    if (row == NULL) {
        return request_fail(request, 404, error, "the log's seal has not arrived from this device");
    }
    const char *envelope = json_string_or(row, "envelope", "");
    if (seal_peek(envelope, strlen(envelope), &upload->seal, error) < 0) {
        return -1;
    }
    return store_find_log(upload->database, json_integer(row, "number", 0), &upload->log, error);
}

/* Appends the start of the line that the stored pieces leave unfinished. */
static int read_unfinished(const struct upload *upload, struct buffer *text, struct error *error)
{
    const struct shipped_log *log = &upload->log;
    for (int64_t piece = log->checked / PIECE_SIZE; piece < log->pieces; piece++) {
        if (store_read_piece(upload->database, log, piece, text, error) < 0) {
            return -1;
        }
    }
    buffer_consume(text, (size_t)(log->checked % PIECE_SIZE));
    return 0;
}

static void meet_heads(struct upload *upload)
{
    const struct chain *chain = &upload->log.chain;
    while (json_integer(upload->heads->child, "events", INT64_MAX) <= chain->count) {
        AUTO_JSON cJSON *head = cJSON_DetachItemFromArray(upload->heads, 0);
        if (json_integer(head, "events", 0) == chain->count &&
            !text_equal(json_string(head, "head"), chain->head)) {
            upload->missed_head = json_integer(head, "number", 0);
        }
    }
}

static int follow_line(struct upload *upload, const char *line, size_t length)
{
    struct chain *chain = &upload->log.chain;
    char opening[CHAIN_OPENING_SIZE];
    size_t opening_length = chain_opening(chain, opening);
    if (length >= CHAIN_LINE_LIMIT || length < opening_length ||
        memcmp(line, opening, opening_length) != 0) {
        return error_set(&upload->mismatch, "its chain breaks at line %" PRId64, chain->count + 1);
    }
    sha256_hex(line, length, chain->head);
    chain->count++;
    meet_heads(upload);
    upload->log.checked += (int64_t)length + 1;
    return 0;
}

/* `text` starts where the checked lines end. */
static int follow_lines(struct upload *upload, const struct buffer *text)
{
    const char *line = buffer_text(text);
    const char *end = line + text->length;
    for (const char *newline = NULL; (newline = memchr(line, '\n', (size_t)(end - line))) != NULL;
         line = newline + 1) {
        if (follow_line(upload, line, (size_t)(newline - line)) < 0) {
            return -1;
        }
    }
    return 0;
}

/* Judges the log with the new piece counted. */
static int check_end(struct upload *upload)
{
    struct shipped_log *log = &upload->log;
    bool last = piece_length(log->size, log->pieces) == 0;
    if (!last && log->pieces * PIECE_SIZE - log->checked >= CHAIN_LINE_LIMIT) {
        return error_set(&upload->mismatch, "line %" PRId64 " is over the limit of %d bytes",
                         log->chain.count + 1, CHAIN_LINE_LIMIT);
    }
    bool sealed_here = log->chain.count == upload->seal.events && log->checked == log->size &&
                       text_equal(log->chain.head, upload->seal.head);
    if ((last || log->chain.count >= upload->seal.events) && !sealed_here) {
        return error_set(&upload->mismatch, "it does not end at the sealed head, on line %" PRId64,
                         upload->seal.events);
    }
    log->state = last ? SHIPPED_COMPLETE : SHIPPED_PARTIAL;
    return 0;
}

static bool wants(const struct upload *upload)
{
    const struct shipped_log *log = &upload->log;
    return upload->packed != NULL && upload->piece == log->pieces && log->state <= SHIPPED_PARTIAL;
}

/* In a transaction. A mismatch is no failure here, since the discarding must be committed. */
static int take_piece(struct upload *upload, struct error *error)
{
    struct shipped_log *log = &upload->log;
    if (store_find_log(upload->database, log->seal, log, error) < 0 ||
        store_heads_of_session(upload->database, upload->seal.device, upload->seal.session,
                               BUNDLE_MAX_HEADS, &upload->heads, error) < 0) {
        return -1;
    }
    if (!wants(upload)) {
        return 0;
    }
    if (log->state == SHIPPED_PARTIAL && log->size != upload->size) {
        error_set(&upload->mismatch, "its size has changed since its first piece");
        return store_discard_log(upload->database, log->seal, error);
    }
    AUTO_BUFFER struct buffer text = {0};
    if (memchr(upload->bytes.data, '\n', upload->bytes.length) != NULL) {
        if (read_unfinished(upload, &text, error) < 0) {
            return -1;
        }
        buffer_append(&text, upload->bytes.data, upload->bytes.length);
    }
    int64_t lines_before = log->chain.count;
    log->size = upload->size;
    log->pieces++;
    if (follow_lines(upload, &text) < 0 || check_end(upload) < 0) {
        return store_discard_log(upload->database, log->seal, error);
    }
    if (upload->missed_head != 0 &&
        alert_note_missed_head(upload->database, &upload->seal, log->seal, upload->missed_head,
                               error) < 0) {
        return -1;
    }
    return store_add_piece(upload->database, log, lines_before, upload->packed, error);
}

int handle_upload(struct request *request, struct error *error)
{
    struct database *database = request->server->database;
    CLEANUP(upload_finish) struct upload upload = {.database = database};
    if (find_seal(request, &upload, error) < 0 || read_request(request, &upload, error) < 0) {
        return -1;
    }
    if (wants(&upload) && (database_begin(database, error) < 0 ||
                           database_end(database, take_piece(&upload, error), error) < 0)) {
        return -1;
    }
    if (error_is_set(&upload.mismatch)) {
        return request_fail(request, 409, error, "this is not the log that was sealed: %s",
                            upload.mismatch.message);
    }
    cJSON *answer = request_answer(request);
    json_set_string(answer, "log", shipped_state_name(upload.log.state));
    json_set_integer(answer, "pieces", upload.log.pieces);
    return 0;
}
