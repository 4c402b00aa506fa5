/*
 * The order of a device's seals. A seal exists from the moment that it is in seal-pending.json. It
 * is then copied to its session and shipped, and becomes seal-last.json. Whoever takes the lock
 * next repeats those steps, so a crash neither loses a seal nor gives one number to two.
 */
#pragma once

#include "agentd/recorder/device.h"
#include "common/evidence/seal.h"

struct ledger {
    const struct recorder_device *device; /* NULL while it is closed. */
    int lock;
    struct seal last; /* Zeroed if the device has sealed nothing. */
};

#define AUTO_LEDGER CLEANUP(ledger_close)

/* Waits for the device's lock, and completes any seal that was left half delivered. */
int ledger_open(const struct recorder_device *device, struct ledger *ledger, struct error *error);

/* Stores and ships the seal that follows `last`. Close the ledger afterwards. */
int ledger_commit(struct ledger *ledger, const char *session, const struct buffer *envelope,
                  struct error *error);

/* Stores a seal with its session and ships it, leaving the order alone. It may be repeated. */
int ledger_publish(const struct recorder_device *device, const char *session,
                   const struct buffer *envelope, struct error *error);

void ledger_close(struct ledger *ledger);
