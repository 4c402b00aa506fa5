/*
 * The entries of the log. Each refers to the row that it records, and holds the hashes of the full
 * subtrees that end with it, so an entry is one row and a proof reads one row for each hash.
 */
#pragma once

#include "common/tlog/receipt.h"
#include "policyd/store/database.h"

int store_log_size(struct database *database, int64_t *size, struct error *error);

/*
 * The oldest rows of a kind that have no entry. Each has `reference` and `time_ms`, and those of
 * `content`, `device`, `invite`, `session`, `sha256` and `release_number` that its entry needs.
 */
int store_unlogged(struct database *database, enum entry_kind kind, int64_t limit, cJSON **rows,
                   struct error *error);

struct stored_entry {
    int64_t index;
    enum entry_kind kind;
    int64_t reference; /* A root's version, or the `number` of a release, a device or a seal. */
    const char *content;
    const char *hashes; /* In hexadecimal, the leaf's first. */
};

/* Call it in a transaction. */
int store_add_entry(struct database *database, const struct stored_entry *entry,
                    struct error *error);

/* Each gives {position, content, hashes}, or NULL. */
int store_entry_at(struct database *database, int64_t index, cJSON **entry, struct error *error);
int store_entry_of(struct database *database, enum entry_kind kind, int64_t reference,
                   cJSON **entry, struct error *error);

/* Gives {entry, record}, or NULL. The record is the text that was logged, or null if it is gone. */
int store_entry_with_record(struct database *database, int64_t index, cJSON **entry,
                            struct error *error);

/* The `reference` of the entries about a device; 0 if it is not enrolled. */
int store_device_reference(struct database *database, const char *device, int64_t *reference,
                           struct error *error);
