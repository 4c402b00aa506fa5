/* The inside of struct fleet, shared by fleet.c and its two threads. */
#pragma once

#include "agentd/state/device_state.h"
#include "common/base/thread.h"

struct fleet_worker {
    struct thread thread;
    struct http_client *client;
};

struct fleet {
    /* Fixed between fleet_open and fleet_close, as is `state.enrolled` but for its pins. */
    char *directory;
    int lock_fd;
    struct signer *signer;
    void (*report)(const char *line);
    char *instance;    /* Tells this run from any other with the same key. */
    int64_t opened_ms; /* Monotonic. */
    struct fleet_worker syncer;
    struct fleet_worker shipper;

    /* The mutex guards all that follows. The threads hold it except while they wait or call. */
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct device_state state;
    char *doctor;
    int *watches;
    size_t watch_count;
    bool stopping;
    bool first_sync_pending;
    bool shipping_wanted;
    bool log_in_doubt; /* The server may have been restored since its checkpoint was last seen. */
};

/* Each of these is called with the mutex held. */

/* Waits for a change. False once the monotonic deadline has passed; a deadline of 0 is none. */
bool fleet_wait(struct fleet *fleet, int64_t deadline_ms);

/* When to try again after this many failures in a row: exponentially later, with jitter. */
int64_t fleet_retry_time(unsigned failures);

/* POSTs a signed request, and lets go of the mutex meanwhile. It follows a new TLS key. */
int fleet_call(struct fleet *fleet, struct fleet_worker *worker, const char *path,
               const cJSON *body, cJSON **answer, struct error *error);

void fleet_report(const struct fleet *fleet, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sets one of the problems in `progress`, or with NULL clears it, and reports the transition. */
void fleet_set_problem(struct fleet *fleet, struct error *slot, const char *what,
                       const struct error *problem);

/* Writes status.json, and wakes whoever waits. */
void fleet_publish_progress(struct fleet *fleet);
