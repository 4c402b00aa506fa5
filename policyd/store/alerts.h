/*
 * Alerts: what is wrong with the evidence that devices have sent. One is open until its cause has
 * gone or it is dismissed, and the reads below cost no more as closed ones accumulate.
 */
#pragma once

#include "policyd/store/database.h"

#define ALERT_UNSEALED "unsealed"
#define ALERT_GAP "gap"
#define ALERT_SESSION_FORK "session_fork"
#define ALERT_KEY_FORK "key_fork"
#define ALERT_KEY_CLONED "key_cloned"
#define ALERT_RUNNING "running" /* In counts: an unsealed session that was heard from lately. */

/* A running session sends a head each minute that it grows, so a silent one may only be idle. */
enum { ALERT_DEFAULT_QUIET_S = 15 * 60 };

struct alert {
    const char *kind;
    const char *device;
    const char *subject; /* What tells it from the device's other alerts of this kind. */
    const char *session; /* May be NULL. */
    const char *detail;
    int64_t seals[2]; /* The `number` of each piece of evidence, or 0. */
    int64_t heads[2];
};

/* Opens an alert, unless there has been one of this kind, device and subject. In a transaction. */
int store_raise_alert(struct database *database, const struct alert *alert, struct error *error);

/* Gives an open alert a later head and the present time. In a transaction. */
int store_renew_alert(struct database *database, const struct alert *alert, struct error *error);

/* In a transaction. */
int store_close_alert(struct database *database, int64_t number, struct error *error);

int store_has_open_alert(struct database *database, const char *device, const char *kind,
                         bool *open, struct error *error);

struct alert_filter {
    const char *kind; /* Either may be NULL, for any. */
    const char *device;
    int64_t quiet_since_ms; /* Unsealed sessions that were heard from after this are left out. */
};

/*
 * The open alerts whose `number` is above `after`, in that order: [{number, kind, device, owner,
 * hostname, session, detail, time_ms, seal, other_seal}], with each seal's digest. `sequence` is
 * the first seal's, and `before_it` the highest of its device's below that.
 */
int store_list_alerts(struct database *database, const struct alert_filter *filter, int64_t after,
                      int64_t limit, cJSON **alerts, struct error *error);

/* [{kind, count}] of the open ones. Sessions heard from after the time are ALERT_RUNNING. */
int store_count_alerts(struct database *database, int64_t quiet_since_ms, cJSON **counts,
                       struct error *error);

/* {kind, closed_ms} with the envelopes {head, other_head, seal, other_seal}; or NULL. */
int store_find_alert(struct database *database, int64_t number, cJSON **alert, struct error *error);
