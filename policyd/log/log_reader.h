/*
 * Reads the server's Merkle log at one size, signs its checkpoint, and makes proofs and receipts.
 * Open a reader outside any transaction: then it sees, and so signs, only what is durable.
 */
#pragma once

#include "common/tlog/receipt.h"
#include "policyd/http/request.h"

/* A prime, since the rows that end large subtrees differ by powers of two. */
enum { LOG_READER_CACHED_ROWS = 509 };

struct log_reader {
    struct database *database;
    struct merkle_tree tree;
    char *checkpoint; /* NULL if there is no key to sign with, and then so is every receipt. */

    /* The proofs of neighbours read the same rows. */
    struct log_reader_row {
        int64_t index;
        uint8_t *hashes;
        size_t count;
    } * rows;
};

#define AUTO_LOG_READER CLEANUP(log_reader_finish)

/*
 * Reads the first `size` entries, and signs nothing. The caller finishes it, and must not move it.
 */
int log_reader_open_unsigned(struct database *database, int64_t size, struct log_reader *reader,
                             struct error *error);

/* As log_reader_open_unsigned, with a checkpoint. A `size` of 0 is all. Refuses if the server lacks
 * the key. */
int log_reader_open_for_request(struct request *request, int64_t size, struct log_reader *reader,
                                struct error *error);

/* The whole log, after an act that stands without a receipt: a lacking key is only logged. */
int log_reader_open_for_receipts(struct server *server, struct log_reader *reader,
                                 struct error *error);

/* Sets "consistency" to the proof from that size. It is empty if the log was never that large. */
int log_reader_prove_growth(struct log_reader *reader, int64_t old_size, cJSON *answer,
                            struct error *error);

/* Each sets `key` in `object` to a receipt, or to null if the reader has no such entry. */
int log_reader_receipt_at(struct log_reader *reader, int64_t index, cJSON *object, const char *key,
                          struct error *error);
int log_reader_receipt_of(struct log_reader *reader, enum entry_kind kind, int64_t reference,
                          cJSON *object, const char *key, struct error *error);

/* After its transaction, adds the "receipt" of a request's act to the answer. */
int log_reader_add_receipt(struct request *request, enum entry_kind kind, int64_t reference,
                           struct error *error);
int log_reader_add_receipt_for_device(struct request *request, enum entry_kind kind,
                                      const char *device, struct error *error);

void log_reader_finish(struct log_reader *reader);
