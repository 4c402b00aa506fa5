#include "policyd/ctl/bundle_fetch.h"

#include "common/base/encoding.h"
#include "common/cli/activity.h"
#include "common/cli/output.h"
#include "common/evidence/references.h"
#include "common/history/notes.h"
#include "common/history/session_id.h"
#include "policyd/ctl/log_tracker.h"

#include <errno.h>
#include <string.h>

enum { MOST_WARNINGS = 10 };

/*
 * A commit that claims the session says so itself. One that does not would look merely unattested.
 */
static void warn_if_unverified(const struct evidence *evidence, const char *session)
{
    if (evidence->problem != NULL) {
        output_warning("a bundle of session %s does not verify: %s", session, evidence->problem);
    }
}

/* Adds "SESSION&seal=DIGEST" for each seal that has one of a page of the references. */
static int look_up(const struct profile *profile, const struct strings *references, size_t start,
                   struct strings *seals, struct error *error)
{
    AUTO_JSON cJSON *body = json_object();
    AUTO_JSON cJSON *answer = NULL;
    cJSON *page = json_set(body, "references", json_array());
    for (size_t index = start; index < references->count && index < start + API_MAX_PAGE; index++) {
        json_push_string(page, references->items[index]);
    }
    cJSON *found = NULL;
    if (api_call(&profile->api, "/v1/lookup", body, &answer, error) < 0 ||
        json_need_array(answer, "seals", &found, error) < 0) {
        return -1;
    }
    JSON_FOR (seal, found) {
        const char *session = json_string(seal, "session");
        const char *digest = json_string_or(seal, "seal", "");
        if (!session_id_is_valid(session) || !hex_is_valid(digest, SHA256_HEX_SIZE - 1)) {
            return error_set(error, "the server named a seal that cannot be one");
        }
        strings_addf(seals, "%s&seal=%s", session, digest);
    }
    return 0;
}

static int fetch(struct log_tracker *tracker, const char *seal, struct evidence_set *evidence_set,
                 struct error *error)
{
    AUTO_FREE char *session = xstrndup(seal, strcspn(seal, "&"));
    AUTO_FREE char *target = xasprintf("/v1/attestation?session=%s", seal);
    AUTO_JSON cJSON *answer = NULL;
    if (api_call(&tracker->profile->api, target, NULL, &answer, error) < 0) {
        if (error->number != EEXIST) {
            return error_wrap(error, "cannot fetch the bundle of session %s", session);
        }
        /* Any device can name any commit in such a seal, so it must not stop the audit. */
        output_warning("a seal of session %s has no bundle: %s", session, error->message);
        error_clear(error);
        return 0;
    }
    if (log_tracker_check_bundle(tracker, json_get(answer, "bundle"), error) < 0) {
        return error_wrap(error, "the receipt of session %s", session);
    }
    const struct evidence *evidence = evidence_set_add(
        evidence_set, session, cJSON_DetachItemFromObjectCaseSensitive(answer, "bundle"));
    warn_if_unverified(evidence, session);
    return 0;
}

int bundle_fetch_from_server(struct profile *profile, const struct strings *references,
                             struct strings *taken, struct evidence_set *evidence_set,
                             struct error *error)
{
    AUTO_ACTIVITY struct activity activity = {0};
    AUTO_STRINGS struct strings seals = {0};
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    AUTO_LOG_TRACKER struct log_tracker tracker = {.profile = profile, .release = &release};
    activity_start(&activity, "fetching evidence");
    if (profile_fetch_latest(profile, &release, error) < 0 ||
        (release.targets.version != 0 && log_tracker_advance(&tracker, error) < 0)) {
        return -1;
    }
    for (size_t start = 0; start < references->count; start += API_MAX_PAGE) {
        if (look_up(profile, references, start, &seals, error) < 0) {
            return -1;
        }
    }
    /* The server's order is kept, since among equals the earliest seal is believed. */
    for (size_t index = 0; index < seals.count; index++) {
        activity_count(&activity, index, seals.count);
        if (!strings_contain(taken, seals.items[index])) {
            if (fetch(&tracker, seals.items[index], evidence_set, error) < 0) {
                return -1;
            }
            strings_add(taken, seals.items[index]);
        }
    }
    return 0;
}

struct sieve {
    const struct strings *references;
    struct evidence_set *evidence_set;
    struct strings taken; /* The digests of lines. */
    size_t unreadable;
};

/* Anyone who can push can write a note, so one that cannot be read must not stop the audit. */
static int sift(void *context, const char *note, const char *line, size_t length,
                struct error *error)
{
    (void)error;
    struct sieve *sieve = context;
    AUTO_JSON cJSON *bundle = NULL;
    AUTO_SEAL struct seal seal = {0};
    struct error reason = {0};
    if ((length > BUNDLE_LIMIT ? error_set(&reason, "a line is longer than a bundle can be")
                               : json_parse(line, length, &bundle, &reason)) < 0 ||
        evidence_peek(bundle, &seal, &reason) < 0) {
        if (sieve->unreadable++ < MOST_WARNINGS) {
            output_warning("note %.12s is passed over: %s", note, reason.message);
        }
        return 0;
    }
    if (!seal_has_reference(&seal, sieve->references)) {
        return 0;
    }
    char digest[SHA256_HEX_SIZE];
    sha256_hex(line, length, digest);
    if (!strings_contain(&sieve->taken, digest)) {
        strings_add(&sieve->taken, digest);
        warn_if_unverified(evidence_set_add(sieve->evidence_set, seal.session, STEAL(bundle)),
                           seal.session);
    }
    return 0;
}

/* A rebase leaves a note on the old commit, so where a note hangs counts for nothing. */
int bundle_fetch_from_notes(const struct git_reader *reader, const struct strings *references,
                            struct evidence_set *evidence_set, struct error *error)
{
    AUTO_ACTIVITY struct activity activity = {0};
    struct sieve sieve = {.references = references, .evidence_set = evidence_set};
    activity_start(&activity, "reading " NOTES_REF);
    int result = notes_each_line(reader, sift, &sieve, error);
    strings_finish(&sieve.taken);
    return result;
}
