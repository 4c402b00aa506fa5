/* Reads the server's whole log, and checks every entry against the record that it is about. */
#pragma once

#include "common/tlog/receipt.h"
#include "policyd/ctl/profile.h"

enum { LOG_AUDIT_MAX_FAULTS = 100 };

struct log_audit {
    int64_t counts[ENTRY_KIND_COUNT];
    int64_t fault_count;
    struct strings faults; /* The first of them. */
};

#define AUTO_LOG_AUDIT CLEANUP(log_audit_finish)

/*
 * The entries must hash to `head` and include `release`. A fault is a result, and -1 means that the
 * log could not be read. The caller finishes `audit` either way.
 */
int log_audit_run(struct profile *profile, const struct tuf_release *release,
                  const struct merkle_head *head, struct log_audit *audit, struct error *error);

void log_audit_add_fault(struct log_audit *audit, const char *format, ...) PRINTF_LIKE(2, 3);

void log_audit_finish(struct log_audit *audit);
