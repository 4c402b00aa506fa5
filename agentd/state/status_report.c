#include "agentd/state/status_report.h"

#include "agentd/state/device_state.h"
#include "agentd/state/egress_report.h"
#include "agentd/state/queue.h"
#include "agentd/state/state_lock.h"
#include "common/base/clock.h"

#include <errno.h>
#include <inttypes.h>

static cJSON *blank_report(void)
{
    static const char *const unknown[] = {"org", "release", "device", "last_sync"};
    cJSON *report = json_object();
    json_set_bool(report, "enrolled", false);
    for (size_t index = 0; index < ARRAY_LENGTH(unknown); index++) {
        json_set(report, unknown[index], NULL);
    }
    return report;
}

static void set_problem(cJSON *report, const char *key, const struct error *problem)
{
    json_set_string(report, key, error_is_set(problem) ? problem->message : NULL);
}

static void describe_member(const struct enrolment_file *enrolled, cJSON *report)
{
    const struct invite *invite = &enrolled->enrolment.invite;
    json_set_bool(report, "enrolled", true);
    json_set_string(report, "org", invite->org);
    json_set_string(report, "device", enrolled->enrolment.device);
    json_set_string(report, "owner", invite->owner);
    json_set_bool(report, "managed", invite->managed);
    json_set_string(report, "server", enrolled->address.url);
}

static void describe_release(const struct device_state *state, cJSON *report)
{
    const struct tuf_release *release = &state->trusted.release;
    const struct policy_settings *settings = device_state_settings(state);
    json_set(report, "expires", NULL);
    if (release->targets.version != 0) {
        json_set_integer(report, "release", release->targets.version);
        tuf_set_time(report, "expires", release->targets.expires_ms);
    }
    json_set_strings(report, "groups", &state->trusted.groups);
    cJSON *ceilings = json_set(report, "ceilings", json_array());
    for (size_t index = 0; index < release->ceilings.count; index++) {
        cJSON *ceiling = json_push(ceilings, json_object());
        json_set_string(ceiling, "name", release->ceilings.items[index].name);
        json_set_string(ceiling, "sha256", release->ceilings.items[index].sha256);
    }
    json_set_string(report, "ship", settings != NULL ? policy_ship_names[settings->ship] : NULL);
}

static void describe_health(const struct device_state *state, bool running, cJSON *report)
{
    const struct sync_progress *progress = &state->progress;
    int64_t now_ms = clock_now_ms();
    AUTO_STRINGS struct strings warnings = {0};
    struct error blocked = {0};
    if (running && progress->release > state->trusted.release.targets.version) {
        /* The host enforces what it verified, whatever has happened to the file since. */
        json_set_integer(report, "release", progress->release);
        strings_addf(&warnings, "the stored copy of release %" PRId64 " is damaged or missing",
                     progress->release);
    } else {
        device_state_check(state, now_ms, &blocked);
        device_state_warnings(state, now_ms, &warnings);
    }
    if (progress->last_sync_ms != 0) {
        tuf_set_time(report, "last_sync", progress->last_sync_ms);
    }
    json_set_bool(report, "running", running);
    json_set_bool(report, "revoked", progress->revoked);
    set_problem(report, "blocked", &blocked);
    set_problem(report, "refused", &progress->refused);
    set_problem(report, "sync_error", &progress->outage);
    set_problem(report, "ship_error", &progress->shipping);
    set_problem(report, "log_error", &progress->log);
    json_set_strings(report, "warnings", &warnings);

    /* These are for an administrator to act on, so sessions do not show them. */
    const struct trusted_release *trusted = &state->trusted;
    AUTO_STRINGS struct strings notices = {0};
    if (trusted->release.targets.version != 0) {
        tuf_release_warnings(&trusted->release, tuf_roots_newest(&trusted->roots), now_ms,
                             &notices);
    }
    if (error_is_set(&progress->log)) {
        strings_addf(&notices, "%s. Tell your administrator", progress->log.message);
    }
    json_set_strings(report, "notices", &notices);
}

int status_report_make(const char *directory, cJSON **report, struct error *error)
{
    AUTO_DEVICE_STATE struct device_state state = {0};
    AUTO_STRINGS struct strings spooled = {0};
    if (directory == NULL || device_state_load(directory, &state, error) < 0) {
        if (directory != NULL && error->number != ENOENT) {
            return -1;
        }
        error_clear(error);
        *report = blank_report();
        return 0;
    }
    /* On a managed machine only the host can count them. */
    bool counted = queue_list(directory, QUEUE_OF_SEALS, &spooled, error) == 0;
    if (!counted && error->number != EACCES) {
        return -1;
    }
    error_clear(error);
    *report = blank_report();
    describe_member(&state.enrolled, *report);
    describe_release(&state, *report);
    describe_health(&state, state_lock_is_held(directory), *report);
    json_set(*report, "leaves", egress_report_describe(directory, &state));
    json_set(*report, "spooled", NULL);
    if (counted) {
        json_set_integer(*report, "spooled", (int64_t)spooled.count);
    }
    return 0;
}
