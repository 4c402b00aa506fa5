#include "policyd/ctl/log_audit.h"

#include "common/base/text.h"
#include "common/cli/activity.h"
#include "common/evidence/seal.h"
#include "common/tuf/enrolment.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* A device or a release that the log has had so far. The name comes first, to be searched for. */
struct known {
    char name[ENROLMENT_ID_SIZE]; /* A device's id, or a release's number. */
    char digest[SHA256_HEX_SIZE]; /* Of its invite, or of the release. */
    struct public_key key;
    bool revoked;
};

struct reading {
    const struct tuf_roots *roots;
    struct merkle_edge edge;
    void *devices; /* Two search trees of struct known. */
    void *releases;
};

static void reading_finish(struct reading *reading)
{
    tdestroy(reading->devices, free);
    tdestroy(reading->releases, free);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(left, right);
}

static struct known *find(void *const *tree, const char *name)
{
    struct known *const *slot = tfind(name, tree, compare_names);
    return slot != NULL ? *slot : NULL;
}

/* NULL if the name is taken. */
static struct known *add(void **tree, const char *name, const char *digest)
{
    if (find(tree, name) != NULL) {
        return NULL;
    }
    struct known *known = xmalloc(sizeof(*known));
    text_copy(known->name, sizeof(known->name), name);
    text_copy(known->digest, sizeof(known->digest), digest);
    return *(struct known **)memory_required(tsearch(known, tree, compare_names));
}

static const char *release_digest(const struct reading *reading, int64_t number)
{
    AUTO_FREE char *name = xasprintf("%" PRId64, number);
    const struct known *release = find(&reading->releases, name);
    return release != NULL ? release->digest : NULL;
}

static bool has_digest(const char *text, const char *expected)
{
    char digest[SHA256_HEX_SIZE];
    sha256_hex(text, strlen(text), digest);
    return text_equal(digest, expected);
}

static int check_root(const struct reading *reading, const cJSON *fields, const char *record,
                      struct error *error)
{
    const struct tuf_metadata *trusted =
        tuf_roots_find(reading->roots, json_integer(fields, "number", 0));
    AUTO_TUF_METADATA struct tuf_metadata root = {0};
    if (tuf_metadata_parse(TUF_ROOT, record, &root, error) < 0) {
        return -1;
    }
    return trusted != NULL && text_equal(trusted->digest, root.digest)
               ? 0
               : error_set(error, "it is not in the chain of the pinned root");
}

static int check_release(struct reading *reading, const cJSON *fields, const char *record,
                         struct error *error)
{
    AUTO_TUF_METADATA struct tuf_metadata targets = {0};
    if (tuf_metadata_parse(TUF_TARGETS, record, &targets, error) < 0) {
        return -1;
    }
    AUTO_FREE char *name = xasprintf("%" PRId64, targets.version);
    if (targets.version != json_integer(fields, "number", 0) ||
        add(&reading->releases, name, json_string(fields, "sha256")) == NULL) {
        return error_set(error, "release %s is misnumbered, or logged twice", name);
    }
    for (size_t index = reading->roots->count; index > 0; index--) {
        if (tuf_metadata_shortfall(&targets, &reading->roots->items[index - 1]) <= 0) {
            return 0;
        }
    }
    return error_set(error, "no root authorises release %s", name);
}

static int check_enrolment(struct reading *reading, const cJSON *fields, const char *record,
                           struct error *error)
{
    AUTO_JSON cJSON *chain = NULL;
    AUTO_ENROLMENT struct enrolment enrolment = {0};
    char invite[SHA256_HEX_SIZE];
    if (json_parse(record, strlen(record), &chain, error) < 0 ||
        enrolment_parse(chain, &enrolment, error) < 0 ||
        tuf_document_digest(enrolment.invite_document, invite, error) < 0) {
        return -1;
    }
    if (!text_equal(json_string(fields, "device"), enrolment.device) ||
        !text_equal(json_string(fields, "invite"), invite)) {
        return error_set(error, "it names another device or invite than its record does");
    }
    struct known *device = add(&reading->devices, enrolment.device, invite);
    if (device == NULL) {
        return error_set(error, "device %s is enrolled twice", enrolment.device);
    }
    device->key = enrolment.key;
    return 0;
}

static int check_seal(const struct reading *reading, const struct known *device,
                      const cJSON *fields, const char *record, struct error *error)
{
    AUTO_SEAL struct seal seal = {0};
    if (device->revoked) {
        return error_set(error, "it comes after the revocation of device %s", device->name);
    }
    if (seal_verify(record, strlen(record), &device->key, &seal, error) < 0) {
        return -1;
    }
    if (!text_equal(json_string(fields, "sha256"), seal.digest) ||
        !text_equal(json_string(fields, "session"), seal.session)) {
        return error_set(error, "the server holds another seal in its place");
    }
    const char *release = json_string(fields, "release_sha256");
    if (!text_equal(json_string(fields, "invite"), device->digest) ||
        (release != NULL && !text_equal(release, release_digest(reading, seal.release)))) {
        return error_set(error, "it names an invite or a release that the log does not have");
    }
    return 0;
}

static int check_entry(struct reading *reading, const struct log_entry *entry, const char *record,
                       struct error *error)
{
    const cJSON *fields = entry->fields;
    if (record == NULL && entry->kind != ENTRY_REVOCATION) {
        return error_set(error, "the server no longer has it");
    }
    if (entry->kind == ENTRY_SEAL || entry->kind == ENTRY_REVOCATION) {
        struct known *device = find(&reading->devices, json_string_or(fields, "device", ""));
        if (device == NULL) {
            return error_set(error, "no sound enrolment of its device comes before it");
        }
        device->revoked |= entry->kind == ENTRY_REVOCATION;
        return entry->kind == ENTRY_SEAL ? check_seal(reading, device, fields, record, error) : 0;
    }
    if (!has_digest(record, json_string(fields, "sha256"))) {
        return error_set(error, "the server holds something else in its place");
    }
    if (entry->kind == ENTRY_ENROLMENT) {
        return check_enrolment(reading, fields, record, error);
    }
    return entry->kind == ENTRY_ROOT ? check_root(reading, fields, record, error)
                                     : check_release(reading, fields, record, error);
}

static void take_item(struct reading *reading, const cJSON *item, struct log_audit *audit)
{
    const char *text = json_string_or(item, "entry", "");
    int64_t index = reading->edge.size;
    struct merkle_hash leaf = merkle_leaf(text);
    struct merkle_hash completed[MERKLE_LEVELS];
    merkle_append(&reading->edge, &leaf, completed);

    AUTO_ENTRY struct log_entry entry = {0};
    struct error fault = {0};
    if (entry_parse(text, index, &entry, &fault) < 0) {
        log_audit_add_fault(audit, "entry %" PRId64 ": %s", index, fault.message);
        return;
    }
    if (entry.kind == ENTRY_KIND_COUNT) {
        log_audit_add_fault(audit, "entry %" PRId64 " is of a kind that needs a later chockctl",
                            index);
        return;
    }
    audit->counts[entry.kind]++;
    if (check_entry(reading, &entry, json_string(item, "record"), &fault) < 0) {
        const char *session = json_string(entry.fields, "session");
        log_audit_add_fault(audit, "entry %" PRId64 ", the %s%s%s: %s", index,
                            entry_kind_name(entry.kind), session != NULL ? " of session " : "",
                            session != NULL ? session : "", fault.message);
    }
}

int log_audit_run(struct profile *profile, const struct tuf_release *release,
                  const struct merkle_head *head, struct log_audit *audit, struct error *error)
{
    CLEANUP(reading_finish) struct reading reading = {.roots = &profile->roots};
    AUTO_ACTIVITY struct activity activity = {0};
    activity_start(&activity, "checking the log's entries");
    while (reading.edge.size < head->size) {
        AUTO_FREE char *target = xasprintf("/v1/log/entries?first=%" PRId64, reading.edge.size);
        AUTO_JSON cJSON *page = NULL;
        cJSON *items = NULL;
        if (api_call(&profile->api, target, NULL, &page, error) < 0 ||
            json_need_array(page, "items", &items, error) < 0) {
            return -1;
        }
        if (items->child == NULL) {
            log_audit_add_fault(audit, "the server does not have entry %" PRId64,
                                reading.edge.size);
            return 0;
        }
        for (const cJSON *item = items->child; item != NULL && reading.edge.size < head->size;
             item = item->next) {
            take_item(&reading, item, audit);
        }
        activity_count(&activity, (uint64_t)reading.edge.size, (uint64_t)head->size);
    }
    struct merkle_head computed = merkle_head_of(&reading.edge);
    if (!merkle_equal(&computed.root, &head->root)) {
        log_audit_add_fault(audit, "the entries do not hash to the signed checkpoint");
    }
    if (!has_digest(release->targets.text, release_digest(&reading, release->targets.version))) {
        log_audit_add_fault(audit, "release %" PRId64 " is not in the log",
                            release->targets.version);
    }
    return 0;
}

void log_audit_add_fault(struct log_audit *audit, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *fault = xvasprintf(format, arguments);
    va_end(arguments);
    if (audit->fault_count++ < LOG_AUDIT_MAX_FAULTS) {
        strings_add(&audit->faults, fault);
    }
}

void log_audit_finish(struct log_audit *audit)
{
    strings_finish(&audit->faults);
}
