#include "agentd/fleet/standing.h"

#include "common/base/clock.h"
#include "common/policy/citation.h"

#include <inttypes.h>

enum { CLOCK_SLACK_MS = 5 * 60 * 1000 };

int standing_load(const char *directory, struct standing *standing, struct error *error)
{
    struct standing loaded = {0};
    /* The agent writes this file last, so read first it is never newer than the trust. */
    progress_load(directory, &loaded.progress);
    if (member_load(directory, &loaded.member, error) < 0 ||
        trust_load(directory, loaded.member.root, &loaded.trust, error) < 0) {
        standing_finish(&loaded);
        return -1;
    }
    *standing = loaded;
    return 0;
}

/* Says what keeps the device from syncing, after a message about the consequence. */
static int add_cause(const struct progress *progress, struct error *error)
{
    if (error_is_set(&progress->outage)) {
        return error_advise(error, "The last sync failed: %s", progress->outage.message);
    }
    if (error_is_set(&progress->refused)) {
        return error_advise(error, "An update was refused: %s", progress->refused.message);
    }
    return -1;
}

static int check_offline(const struct standing *standing, int64_t now_ms, struct error *error)
{
    int64_t limit_ms = standing_settings(standing)->max_offline_ms;
    int64_t last_ms = standing->progress.last_sync_ms;
    int64_t age_ms = now_ms - last_ms;
    /* A sync in the future means that the clock was put back, which must buy no time. */
    if (limit_ms == 0 || (age_ms <= limit_ms && age_ms >= -CLOCK_SLACK_MS)) {
        return 0;
    }
    char time[CLOCK_TEXT_SIZE];
    clock_format(last_ms, time);
    error_set(error, "the ceiling's .max_offline has passed: the last verified sync was %s%s",
              last_ms != 0 ? "at " : "not recorded", last_ms != 0 ? time : "");
    policy_blame_setting(standing->trust.policy, "max_offline", (double)limit_ms, error);
    return add_cause(&standing->progress, error);
}

int standing_check(const struct standing *standing, int64_t now_ms, struct error *error)
{
    const struct trust *trust = &standing->trust;
    int64_t release = trust->release.targets.version;
    if (standing->progress.revoked) {
        return error_set(error,
                         "%s has revoked this device. Ask its administrator for a new invite",
                         standing->member.enrolment.invite.org);
    }
    if (release == 0) {
        error_set(error, "this device has no verified ceiling from %s yet",
                  standing->member.enrolment.invite.org);
        if (error_is_set(&trust->fault)) {
            error_advise(error, "The stored one was discarded: %s", trust->fault.message);
        }
        return add_cause(&standing->progress, error);
    }
    if (trust->policy == NULL) {
        return error_set(error,
                         "chock " CHOCK_VERSION " cannot read release %" PRId64
                         " of the ceiling, and may need an upgrade: %s",
                         release, trust->fault.message);
    }
    if (error_is_set(&trust->fault)) {
        error_set(error, "%s", trust->fault.message);
        return add_cause(&standing->progress, error);
    }
    if (standing_settings(standing)->seal == POLICY_SEAL_CARD &&
        standing->member.enrolment.key.algorithm != KEY_P256) {
        error_set(error, "the ceiling has .seal = .card, and this device's key is not on one. "
                         "Enrol again with 'chock-agentd enroll --key PKCS11-URI'");
        return policy_blame_setting(standing->trust.policy, "seal", POLICY_SEAL_CARD, error);
    }
    return check_offline(standing, now_ms, error);
}

void standing_warnings(const struct standing *standing, int64_t now_ms, struct strings *warnings)
{
    int64_t release = standing->trust.release.targets.version;
    struct error stale = {0};
    if (release == 0) {
        return;
    }
    if (trust_check_expiry(&standing->trust, now_ms, &stale) < 0) {
        strings_addf(warnings, "release %" PRId64 " of the ceiling is stale, and still binds: %s",
                     release, stale.message);
    }
    if (error_is_set(&standing->progress.refused)) {
        strings_addf(warnings, "an update was refused, so release %" PRId64 " still binds: %s",
                     release, standing->progress.refused.message);
    }
}

const struct policy_settings *standing_settings(const struct standing *standing)
{
    return standing->trust.policy != NULL ? policy_settings(standing->trust.policy) : NULL;
}

void standing_finish(struct standing *standing)
{
    trust_finish(&standing->trust);
    member_finish(&standing->member);
}
