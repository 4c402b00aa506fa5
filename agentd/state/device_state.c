#include "agentd/state/device_state.h"

#include "common/base/clock.h"
#include "common/policy/citation.h"

#include <inttypes.h>

enum { CLOCK_SLACK_MS = 5 * 60 * 1000 };

int device_state_load(const char *directory, struct device_state *state, struct error *error)
{
    struct device_state loaded = {0};
    /* The host writes this file last, so read first it is never newer than the trust. */
    sync_progress_load(directory, &loaded.progress);
    if (enrolment_file_load(directory, &loaded.enrolled, error) < 0 ||
        trusted_release_load(directory, loaded.enrolled.root, &loaded.trusted, error) < 0) {
        device_state_finish(&loaded);
        return -1;
    }
    *state = loaded;
    return 0;
}

/* Says what keeps the device from syncing, after a message about the consequence. */
static int add_cause(const struct sync_progress *progress, struct error *error)
{
    if (error_is_set(&progress->outage)) {
        return error_advise(error, "The last sync failed: %s", progress->outage.message);
    }
    if (error_is_set(&progress->refused)) {
        return error_advise(error, "An update was refused: %s", progress->refused.message);
    }
    return -1;
}

static int check_offline(const struct device_state *state, int64_t now_ms, struct error *error)
{
    int64_t limit_ms = device_state_settings(state)->max_offline_ms;
    int64_t last_ms = state->progress.last_sync_ms;
    int64_t age_ms = now_ms - last_ms;
    /* A sync in the future means that the clock was put back, which must buy no time. */
    if (limit_ms == 0 || (age_ms <= limit_ms && age_ms >= -CLOCK_SLACK_MS)) {
        return 0;
    }
    char time[CLOCK_TEXT_SIZE];
    clock_format(last_ms, time);
    error_set(error, "the ceiling's .max_offline has passed: the last verified sync was %s%s",
              last_ms != 0 ? "at " : "not recorded", last_ms != 0 ? time : "");
    policy_blame_setting(state->trusted.policy, "max_offline", (double)limit_ms, error);
    return add_cause(&state->progress, error);
}

int device_state_check(const struct device_state *state, int64_t now_ms, struct error *error)
{
    const struct trusted_release *trusted = &state->trusted;
    int64_t release = trusted->release.targets.version;
    if (state->progress.revoked) {
        return error_set(error,
                         "%s has revoked this device. Ask its administrator for a new invite",
                         state->enrolled.enrolment.invite.org);
    }
    if (release == 0) {
        error_set(error, "this device has no verified ceiling from %s yet",
                  state->enrolled.enrolment.invite.org);
        if (error_is_set(&trusted->fault)) {
            error_advise(error, "The stored one was discarded: %s", trusted->fault.message);
        }
        return add_cause(&state->progress, error);
    }
    if (trusted->policy == NULL) {
        return error_set(error,
                         "chock " CHOCK_VERSION " cannot read release %" PRId64
                         " of the ceiling, and may need an upgrade: %s",
                         release, trusted->fault.message);
    }
    if (error_is_set(&trusted->fault)) {
        error_set(error, "%s", trusted->fault.message);
        return add_cause(&state->progress, error);
    }
    if (device_state_settings(state)->seal == POLICY_SEAL_CARD &&
        state->enrolled.enrolment.key.algorithm != KEY_P256) {
        error_set(error, "the ceiling has .seal = .card, and this device's key is not on one. "
                         "Enrol again with 'chock-agentd enroll --key PKCS11-URI'");
        return policy_blame_setting(state->trusted.policy, "seal", POLICY_SEAL_CARD, error);
    }
    return check_offline(state, now_ms, error);
}

void device_state_warnings(const struct device_state *state, int64_t now_ms,
                           struct strings *warnings)
{
    int64_t release = state->trusted.release.targets.version;
    struct error stale = {0};
    if (release == 0) {
        return;
    }
    if (trusted_release_check_expiry(&state->trusted, now_ms, &stale) < 0) {
        strings_addf(warnings, "release %" PRId64 " of the ceiling is stale, and still binds: %s",
                     release, stale.message);
    }
    if (error_is_set(&state->progress.refused)) {
        strings_addf(warnings, "an update was refused, so release %" PRId64 " still binds: %s",
                     release, state->progress.refused.message);
    }
}

const struct policy_settings *device_state_settings(const struct device_state *state)
{
    return state->trusted.policy != NULL ? policy_settings(state->trusted.policy) : NULL;
}

void device_state_finish(struct device_state *state)
{
    trusted_release_finish(&state->trusted);
    enrolment_file_finish(&state->enrolled);
}
