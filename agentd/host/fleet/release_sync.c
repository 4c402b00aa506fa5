#include "agentd/host/fleet/release_sync.h"

#include "agentd/host/fleet/fleet_internals.h"
#include "common/base/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/eventfd.h>

enum {
    SHORTEST_POLL_MS = 700,

    /* With these, no state can make a poll larger than the server accepts. */
    PROBLEM_LIMIT = 512,
    MAX_DIGESTS = 40,
};

/* A poll must end, and so count as a sync, well within .max_offline. */
static int64_t wait_seconds(const struct device_state *state)
{
    const struct policy_settings *settings = device_state_settings(state);
    if (settings == NULL || settings->max_offline_ms == 0) {
        return API_MAX_WAIT_S;
    }
    int64_t seconds = settings->max_offline_ms / 3000;
    if (seconds < 1) {
        return 1;
    }
    return seconds < API_MAX_WAIT_S ? seconds : API_MAX_WAIT_S;
}

static const struct error *gravest_problem(const struct device_state *state)
{
    if (error_is_set(&state->progress.refused)) {
        return &state->progress.refused;
    }
    return error_is_set(&state->trusted.fault) ? &state->trusted.fault : &state->progress.log;
}

static cJSON *make_request(const struct fleet *fleet, const char *cursor)
{
    const struct device_state *state = &fleet->state;
    const struct trusted_release *trusted = &state->trusted;
    cJSON *request = json_object();
    json_set_string(request, "cursor", cursor);
    json_set_integer(request, "wait", wait_seconds(state));
    json_set_integer(request, "root", tuf_roots_newest(&trusted->roots)->version);
    json_set(request, "have", trusted_release_digests(trusted, MAX_DIGESTS));
    json_set_integer(request, "release", trusted->release.targets.version);
    json_set_string(request, "agent", CHOCK_VERSION);
    json_set_integer(request, "reads", POLICY_CEILING_FORMAT);
    AUTO_FREE char *doctor = xstrndup(fleet->doctor, PROBLEM_LIMIT);
    json_set_string(request, "doctor", doctor);
    /* Counted back from now, since the clock may have been wrong at the start. */
    int64_t now_ms = clock_now_ms();
    json_set_string(request, "instance", fleet->instance);
    json_set_integer(request, "started_ms", now_ms - (clock_monotonic_ms() - fleet->opened_ms));
    json_set_integer(request, "now_ms", now_ms);
    const struct error *problem = gravest_problem(state);
    AUTO_FREE char *brief = xstrndup(problem->message, PROBLEM_LIMIT);
    json_set_string(request, "problem", error_is_set(problem) ? brief : NULL);
    return request;
}

/*
 * With the stored release lost, the number of the last one adopted still guards against rollback.
 */
static int64_t lowest_release(const struct device_state *state)
{
    int64_t invited = state->enrolled.enrolment.invite.lowest_release;
    bool lost = state->trusted.release.targets.version == 0;
    int64_t adopted = state->progress.last_adopted;
    return lost && adopted > invited ? adopted : invited;
}

int sync_take_offer(struct fleet *fleet, cJSON *offer, struct error *error)
{
    struct device_state *state = &fleet->state;
    struct sync_progress *progress = &state->progress;
    int64_t before = state->trusted.release.targets.version;
    int64_t now_ms = clock_now_ms();
    if (trusted_release_update(&state->trusted, fleet->directory, offer, lowest_release(state),
                               now_ms, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < fleet->watch_count; index++) {
        eventfd_write(fleet->watches[index], 1);
    }
    fleet_set_problem(fleet, &progress->refused, "updating the ceiling", NULL);
    progress->last_sync_ms = now_ms;
    progress->release = state->trusted.release.targets.version;
    progress->last_adopted = progress->release;
    if (progress->release != before) {
        fleet_report(fleet, "enforcing release %" PRId64, progress->release);
    }
    fleet->shipping_wanted = true;
    return 0;
}

static void take_offer(struct fleet *fleet, cJSON *offer)
{
    struct device_state *state = &fleet->state;
    struct error error = {0};
    if (state->trusted.release.targets.version == 0 && json_integer(offer, "release", -1) == 0) {
        return; /* Nothing is published yet. */
    }
    if (sync_take_offer(fleet, offer, &error) < 0) {
        fleet_set_problem(fleet, &state->progress.refused, "updating the ceiling", &error);
    }
}

/* The server had nothing new. That counts as a sync only while the chain held is good. */
static bool confirm(struct device_state *state)
{
    int64_t now_ms = clock_now_ms();
    struct error expired = {0};
    if (state->trusted.release.targets.version == 0 || error_is_set(&state->progress.refused) ||
        trusted_release_check_expiry(&state->trusted, now_ms, &expired) < 0) {
        return false;
    }
    state->progress.last_sync_ms = now_ms;
    return true;
}

/*
 * One poll. The cursor names the last offer, even a refused one, so that the server holds the next
 * poll instead of repeating itself. Dropping the cursor asks for the offer afresh.
 */
static bool poll_once(struct fleet *fleet, char **cursor)
{
    struct sync_progress *progress = &fleet->state.progress;
    AUTO_JSON cJSON *request = make_request(fleet, *cursor);
    AUTO_JSON cJSON *offer = NULL;
    struct error error = {0};
    bool answered = fleet_call(fleet, &fleet->syncer, "/v1/sync", request, &offer, &error) == 0;
    if (fleet->stopping) {
        return answered;
    }
    /*
     * A server that starts again signs a new timestamp, so it offers something that is no new
     * release. A plain publication does not send the whole fleet to ask for the checkpoint.
     */
    bool was_away = fleet->first_sync_pending || error_is_set(&progress->outage);
    if (answered &&
        (was_away || (offer != NULL && json_integer(offer, "release", 0) <= progress->release))) {
        fleet->log_in_doubt = true;
        fleet->shipping_wanted = true;
    }
    fleet_set_problem(fleet, &progress->outage, "syncing", answered ? NULL : &error);
    /* An outage must not lift a revocation, so only the server's answer does. */
    progress->revoked = !answered && (progress->revoked || error.kind == ERROR_REVOKED);
    for (size_t index = 0; progress->revoked && index < fleet->watch_count; index++) {
        eventfd_write(fleet->watches[index], 1);
    }
    if (offer != NULL) {
        free(*cursor);
        *cursor = xstrndup(json_string_or(offer, "cursor", ""), SHA256_HEX_SIZE - 1);
        take_offer(fleet, offer);
    } else if (!answered || !confirm(&fleet->state)) {
        free(STEAL(*cursor));
    }
    fleet->first_sync_pending = false;
    fleet_publish_progress(fleet);
    return answered;
}

void *sync_thread(void *context)
{
    struct fleet *fleet = context;
    AUTO_FREE char *cursor = NULL;
    unsigned failures = 0;
    bool answered = false;
    pthread_mutex_lock(&fleet->mutex);
    while (!fleet->stopping) {
        int64_t release = fleet->state.progress.release;
        int64_t started_ms = clock_monotonic_ms();
        bool recovering = !answered;
        answered = poll_once(fleet, &cursor);
        bool was_held = clock_monotonic_ms() - started_ms >= SHORTEST_POLL_MS;
        /* A server that keeps answering at once, with nothing new, is backed away from too. */
        if (answered && (recovering || was_held || fleet->state.progress.release != release)) {
            failures = 0;
            continue;
        }
        int64_t retry_ms = fleet_retry_time(++failures);
        while (!fleet->stopping && fleet_wait(fleet, retry_ms)) {
        }
    }
    pthread_mutex_unlock(&fleet->mutex);
    return NULL;
}
