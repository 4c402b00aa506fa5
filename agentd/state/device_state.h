/* Where a device stands with its organisation. The host and `chock status` judge it alike. */
#pragma once

#include "agentd/state/enrolment_file.h"
#include "agentd/state/sync_progress.h"
#include "agentd/state/trusted_release.h"

struct device_state {
    struct enrolment_file enrolled;
    struct trusted_release trusted;
    struct sync_progress progress;
};

#define AUTO_DEVICE_STATE CLEANUP(device_state_finish)

/* Reads a state directory, and needs neither its lock nor its key. ENOENT if it is not enrolled. */
int device_state_load(const char *directory, struct device_state *state, struct error *error);

/* Fails with the reason why no session may start. */
int device_state_check(const struct device_state *state, int64_t now_ms, struct error *error);

/* Adds what a user should know about a ceiling that nevertheless binds. */
void device_state_warnings(const struct device_state *state, int64_t now_ms,
                           struct strings *warnings);

/* The settings of the ceilings in force; NULL if there are none that this version can read. */
const struct policy_settings *device_state_settings(const struct device_state *state);

void device_state_finish(struct device_state *state);
