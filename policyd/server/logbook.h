/*
 * A reading of the log at one size, with its signed checkpoint, from which proofs are made. Open it
 * outside any transaction: then it sees only what is durable, and so signs nothing else.
 */
#pragma once

#include "common/tlog/receipt.h"
#include "policyd/server/request.h"

/* A prime, since the rows that end large subtrees differ by powers of two. */
enum { LOGBOOK_CACHED_ROWS = 509 };

struct logbook {
    struct database *database;
    struct merkle_tree tree;
    char *checkpoint; /* NULL if there is no key to sign with, and then so is every receipt. */

    /* The proofs of neighbours read the same rows. */
    struct logbook_row {
        int64_t index;
        uint8_t *hashes;
        size_t count;
    } * rows;
};

#define AUTO_LOGBOOK CLEANUP(logbook_finish)

/*
 * Reads the first `size` entries, and signs nothing. The caller finishes it, and must not move it.
 */
int logbook_read(struct database *database, int64_t size, struct logbook *book,
                 struct error *error);

/* As logbook_read, with a checkpoint. A `size` of 0 is all. Refuses if the server lacks the key. */
int logbook_open_for_request(struct request *request, int64_t size, struct logbook *book,
                             struct error *error);

/* The whole log, after an act that stands without a receipt: a lacking key is only logged. */
int logbook_open_for_receipts(struct server *server, struct logbook *book, struct error *error);

/* Sets "consistency" to the proof from that size. It is empty if the log was never that large. */
int logbook_prove_growth(struct logbook *book, int64_t old_size, cJSON *answer,
                         struct error *error);

/* Each sets `key` in `object` to a receipt, or to null if the book has no such entry. */
int logbook_receipt_at(struct logbook *book, int64_t index, cJSON *object, const char *key,
                       struct error *error);
int logbook_receipt_of(struct logbook *book, enum entry_kind kind, int64_t reference, cJSON *object,
                       const char *key, struct error *error);

/* After its transaction, adds the "receipt" of a request's act to the answer. */
int logbook_answer(struct request *request, enum entry_kind kind, int64_t reference,
                   struct error *error);
int logbook_answer_for_device(struct request *request, enum entry_kind kind, const char *device,
                              struct error *error);

void logbook_finish(struct logbook *book);
