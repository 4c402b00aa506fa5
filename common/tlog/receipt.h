/*
 * The entries of the server's log, and receipts for them. An entry is a line of JSON, which is the
 * leaf. A receipt is {"index", "entry", "proof", "checkpoint"}. docs/log.md lists each kind's
 * fields.
 */
#pragma once

#include "common/tlog/merkle.h"

enum { ENTRY_VERSION = 1, ENTRY_LIMIT = 4096 };

/* In the order in which the server logs those that wait together. */
enum entry_kind {
    ENTRY_ROOT,
    ENTRY_RELEASE,
    ENTRY_ENROLMENT,
    ENTRY_SEAL,
    ENTRY_REVOCATION,
    ENTRY_KIND_COUNT, /* Also any kind that a later version adds. */
};

struct log_entry {
    cJSON *fields;
    enum entry_kind kind;
    int64_t index;
    int64_t time_ms; /* When the server accepted what it records. */
};

#define AUTO_ENTRY CLEANUP(entry_finish)

const char *entry_kind_name(enum entry_kind kind);

/* The fields that every entry has. */
NEVER_NULL cJSON *entry_create(enum entry_kind kind, int64_t time_ms);

int entry_parse(const char *text, int64_t index, struct log_entry *entry, struct error *error);

/* Whether it is of this kind, and has this value in that field. */
bool entry_matches(const struct log_entry *entry, enum entry_kind kind, const char *field,
                   const char *value);

void entry_finish(struct log_entry *entry);

/* Gives the entry if the proof leads to `head`, which the caller has from a trusted checkpoint. */
int receipt_open(const cJSON *receipt, const struct merkle_head *head, struct log_entry *entry,
                 struct error *error);
