/*
 * The order of a device's seals. A seal exists from the moment that it is in seal-pending.json. It
 * is then copied to its session and shipped, and becomes seal-last.json. Whoever takes the lock
 * next repeats those steps, so a crash neither loses a seal nor gives one number to two.
 */
#pragma once

#include "agentd/host/recorder/device.h"
#include "common/evidence/seal.h"

struct seal_ledger {
    const struct recorder_device *device; /* NULL while it is closed. */
    int lock;
    struct seal last; /* Zeroed if the device has sealed nothing. */
};

#define AUTO_SEAL_LEDGER CLEANUP(seal_ledger_close)

/* Waits for the device's lock, and completes any seal that was left half delivered. */
int seal_ledger_open(const struct recorder_device *device, struct seal_ledger *ledger,
                     struct error *error);

/* Stores and ships the seal that follows `last`. Close the ledger afterwards. */
int seal_ledger_commit(struct seal_ledger *ledger, const char *session,
                       const struct buffer *envelope, struct error *error);

/* Stores a seal with its session and ships it, leaving the order alone. It may be repeated. */
int seal_ledger_publish(const struct recorder_device *device, const char *session,
                        const struct buffer *envelope, struct error *error);

void seal_ledger_close(struct seal_ledger *ledger);
