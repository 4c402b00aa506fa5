#include "common/tlog/receipt.h"

#include "common/base/clock.h"
#include "common/base/text.h"

#include <string.h>

static const char *const kind_names[ENTRY_KIND_COUNT] = {
    [ENTRY_ROOT] = "root", [ENTRY_RELEASE] = "release",       [ENTRY_ENROLMENT] = "enrolment",
    [ENTRY_SEAL] = "seal", [ENTRY_REVOCATION] = "revocation",
};

const char *entry_kind_name(enum entry_kind kind)
{
    return kind_names[kind];
}

cJSON *entry_create(enum entry_kind kind, int64_t time_ms)
{
    char time[CLOCK_TEXT_SIZE];
    clock_format_precise(time_ms, time);
    cJSON *fields = json_object();
    json_set_integer(fields, "version", ENTRY_VERSION);
    json_set_string(fields, "kind", kind_names[kind]);
    json_set_string(fields, "time", time);
    return fields;
}

int entry_parse(const char *text, int64_t index, struct log_entry *entry, struct error *error)
{
    AUTO_ENTRY struct log_entry parsed = {.index = index};
    const char *kind = NULL;
    if (strlen(text) > ENTRY_LIMIT) {
        return error_set(error, "an entry of the log holds at most %d bytes", ENTRY_LIMIT);
    }
    if (json_parse(text, strlen(text), &parsed.fields, error) < 0 ||
        json_need_version(parsed.fields, ENTRY_VERSION, error) < 0 ||
        json_need_string(parsed.fields, "kind", &kind, error) < 0) {
        return error_wrap(error, "an entry of the log is malformed");
    }
    if (!clock_parse(json_string_or(parsed.fields, "time", ""), &parsed.time_ms)) {
        return error_set(error, "an entry of the log has no valid \"time\"");
    }
    while (parsed.kind < ENTRY_KIND_COUNT && !text_equal(kind, kind_names[parsed.kind])) {
        parsed.kind++;
    }
    *entry = parsed;
    parsed.fields = NULL;
    return 0;
}

bool entry_matches(const struct log_entry *entry, enum entry_kind kind, const char *field,
                   const char *value)
{
    return entry->kind == kind && text_equal(json_string(entry->fields, field), value);
}

void entry_finish(struct log_entry *entry)
{
    json_release(&entry->fields);
}

int receipt_open(const cJSON *receipt, const struct merkle_head *head, struct log_entry *entry,
                 struct error *error)
{
    const char *text = NULL;
    int64_t index = 0;
    struct merkle_proof proof;
    if (json_need_string(receipt, "entry", &text, error) < 0 ||
        json_need_integer(receipt, "index", &index, error) < 0 ||
        merkle_need_proof(receipt, "proof", &proof, error) < 0) {
        return error_wrap(error, "no valid receipt");
    }
    struct merkle_hash leaf = merkle_leaf(text);
    if (!merkle_includes(head, index, &leaf, &proof)) {
        return error_set(error,
                         "the receipt's proof does not lead from its entry to its checkpoint");
    }
    return entry_parse(text, index, entry, error);
}
