#include "common/bundle/receipt_check.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/tlog/log_config.h"

#include <inttypes.h>
#include <string.h>

#define FETCH_AGAIN "Fetch it again with 'chockctl attestation'"

/* Whether the newest root would no longer take the signatures on this release. */
static bool is_disowned(const struct log_authority *authority, const struct tuf_metadata *targets)
{
    return tuf_metadata_shortfall(targets, authority->root) > 0;
}

int log_authority_read(const cJSON *bundle, const struct tuf_roots *roots,
                       const struct tuf_metadata *newest_root, struct log_authority *authority,
                       struct error *error)
{
    const cJSON *latest = json_get(bundle, "latest");
    authority->root = newest_root;
    if (latest == NULL) {
        return 0;
    }
    int64_t number = json_integer(latest, "release", 0);
    const struct tuf_metadata *root = tuf_roots_find(roots, json_integer(latest, "root", 0));
    AUTO_FREE char *path = tuf_metadata_path(TUF_TARGETS, number);
    const char *text = NULL;
    if (root == NULL) {
        return error_set(error, "the bundle's latest release names a root that is not trusted");
    }
    if (json_need_string(json_get(bundle, "files"), path, &text, error) < 0 ||
        tuf_metadata_parse(TUF_TARGETS, text, &authority->release, error) < 0 ||
        tuf_metadata_verify(&authority->release, root, error) < 0 ||
        tuf_metadata_check_org(&authority->release, root, error) < 0) {
        return error_wrap(error, "the bundle's latest release");
    }
    /* The thief of a removed targets key could name any log key, so then only the root's word
     * counts. */
    if (is_disowned(authority, &authority->release)) {
        tuf_metadata_finish(&authority->release);
    }
    return 0;
}

void log_authority_finish(struct log_authority *authority)
{
    tuf_metadata_finish(&authority->release);
}

static int open_receipt(const struct log_authority *authority, const cJSON *receipt,
                        struct log_entry *entry, bool *key_is_retired, struct error *error)
{
    const char *note = json_string_or(receipt, "checkpoint", "");
    struct merkle_head head;
    if (checkpoint_parse(note, authority->root->org_id, &head, error) < 0) {
        return error_wrap(error, "no valid receipt");
    }
    enum log_config_signer by_root = log_config_signer_of(authority->root, note);
    enum log_config_signer by_release = log_config_signer_of(&authority->release, note);
    if (by_root == LOG_CONFIG_UNKNOWN_KEY && by_release == LOG_CONFIG_UNKNOWN_KEY) {
        return error_set(error, "the receipt is not signed by a log key of this organisation");
    }
    *key_is_retired = by_root == LOG_CONFIG_RETIRED_KEY || by_release == LOG_CONFIG_RETIRED_KEY;
    return receipt_open(receipt, &head, entry, error);
}

/* An entry names no release if the server had lost it. Then only keys in force can vouch for it. */
static int check_entry(const struct log_entry *entry, const struct seal *seal,
                       const struct tuf_metadata *targets, bool disowned,
                       const struct enrolment *enrolment, struct error *error)
{
    char release[SHA256_HEX_SIZE];
    char invite[SHA256_HEX_SIZE];
    sha256_hex(targets->text, strlen(targets->text), release);
    if (tuf_document_digest(enrolment->invite_document, invite, error) < 0) {
        return -1;
    }
    if (!entry_matches(entry, ENTRY_SEAL, "sha256", seal->digest)) {
        return error_set(error, "the receipt is for something other than this seal");
    }
    if (!text_equal(json_string(entry->fields, "invite"), invite)) {
        return error_set(error,
                         "the bundle's invite is not the one that the log has for the device");
    }
    if (!text_equal(json_string_or(entry->fields, "release_sha256", disowned ? "" : release),
                    release)) {
        return error_set(error, "the bundle's release %" PRId64 " is not the one that the log has",
                         seal->release);
    }
    return 0;
}

static void note_rotations(const struct log_authority *authority, bool disowned,
                           const struct seal *seal, const struct enrolment *enrolment,
                           struct strings *notes)
{
    if (disowned) {
        strings_addf(notes,
                     "release %" PRId64 " is from before a rotation of the targets keys, and the "
                     "log vouches for it",
                     seal->release);
    }
    if (enrolment_key_is_retired(&authority->release, enrolment->invite_document)) {
        strings_add(notes, "the invite is from before a rotation of the enrolment key, and the log "
                           "vouches for it");
    }
}

int receipt_check_seal(const struct log_authority *authority, const cJSON *holder,
                       const struct seal *seal, const struct tuf_release *release,
                       const struct enrolment *enrolment, struct attestation *attestation,
                       struct error *error)
{
    const cJSON *receipt = json_get(holder, "receipt");
    if (receipt == NULL || cJSON_IsNull(receipt)) {
        return error_set(error, "the bundle has no receipt. " FETCH_AGAIN);
    }
    AUTO_ENTRY struct log_entry entry = {0};
    bool disowned = is_disowned(authority, &release->targets);
    bool key_is_retired = false;
    if (open_receipt(authority, receipt, &entry, &key_is_retired, error) < 0 ||
        check_entry(&entry, seal, &release->targets, disowned, enrolment, error) < 0) {
        return -1;
    }
    if (key_is_retired && disowned) {
        return error_set(error, "the keys of both its release and its receipt have since been "
                                "retired. " FETCH_AGAIN);
    }
    if (key_is_retired) {
        strings_addf(&attestation->warnings,
                     "the receipt of session %s is from before a rotation of the log key",
                     seal->session);
    }
    note_rotations(authority, disowned, seal, enrolment, &attestation->notes);
    attestation->log_index = entry.index;
    attestation->logged_ms = entry.time_ms;
    return 0;
}

int receipt_check_revocation(const struct log_authority *authority, const cJSON *bundle,
                             struct attestation *attestation, struct error *error)
{
    const cJSON *receipt = json_get(bundle, "revocation");
    AUTO_ENTRY struct log_entry entry = {0};
    bool key_is_retired = false;
    if (receipt == NULL || cJSON_IsNull(receipt)) {
        return 0;
    }
    if (open_receipt(authority, receipt, &entry, &key_is_retired, error) < 0) {
        return error_wrap(error, "the revocation");
    }
    if (!entry_matches(&entry, ENTRY_REVOCATION, "device", attestation->seal.device)) {
        return error_set(error, "the bundle's \"revocation\" is not that of its device");
    }
    char time[CLOCK_TEXT_SIZE];
    clock_format(entry.time_ms, time);
    if (attestation->log_index >= entry.index) {
        return error_set(error, "the device was revoked at %s, before the seal was logged", time);
    }
    attestation->revoked_ms = entry.time_ms;
    strings_addf(&attestation->notes, "the device was revoked at %s, after the seal was logged",
                 time);
    return 0;
}
