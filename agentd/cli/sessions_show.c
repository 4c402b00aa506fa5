#include "agentd/cli/sessions_show.h"

#include "agentd/state/host_client.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/cli/output.h"
#include "common/evidence/describe.h"
#include "common/evidence/log.h"
#include "common/evidence/seal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>

cJSON *session_record_json(const struct session_record *record)
{
    char started[CLOCK_TEXT_SIZE];
    clock_format_precise(record->started_ms, started);
    cJSON *object = json_object();
    json_set_string(object, "id", record->id);
    json_set_string(object, "status", session_status_name(record->status));
    json_set_string(object, "log", record->log_path);
    json_set_string(object, "seal", record->seal_path);
    json_set_string(object, "kind", json_string(record->start, "kind"));
    json_set_string(object, "started", record->started_ms != 0 ? started : NULL);
    json_set_string(object, "outcome", record->outcome);
    return object;
}

char *session_record_title(const struct session_record *record)
{
    struct buffer title = {0};
    describe_arguments(&title, json_get(record->start, "argv"));
    if (title.length == 0) {
        buffer_append_text(&title, json_string_or(record->start, "kind", "?"));
    }
    return buffer_steal(&title);
}

/* Fills in the seal only if this host's key signed it. Gives that key, or NULL. */
static char *read_seal(const struct host_place *place, const struct session_record *record,
                       struct seal *seal)
{
    struct error ignored = {0};
    struct public_key key;
    AUTO_BUFFER struct buffer envelope = {0};
    if (host_trusted_key(place, &key, &ignored) < 0) {
        return NULL;
    }
    if (file_read(record->seal_path, SEAL_LIMIT, &envelope, &ignored) == 0) {
        seal_verify(buffer_text(&envelope), envelope.length, &key, seal, &ignored);
    }
    return public_key_to_pem(&key);
}

char *session_record_inherited(const struct host_place *place, const struct session_record *record)
{
    AUTO_SEAL struct seal seal = {0};
    free(read_seal(place, record, &seal));
    return describe_inherited(seal.predicate);
}

static void print_heading(const struct host_place *place, const struct session_record *record,
                          const struct verdict *verdict)
{
    AUTO_FREE char *inherited = session_record_inherited(place, record);
    const cJSON *start = record->start;
    AUTO_FREE char *title = session_record_title(record);
    output_line("Session   %s", record->id);
    output_line("Command   %s", title);
    output_line("Started   %s by %s", json_string_or(start, "ts", "?"),
                json_string_or(start, "user", "?"));
    output_line("Device    %s, custody %s", json_string_or(start, "device", "?"),
                json_string_or(start, "custody", "?"));
    if (json_string(start, "org") != NULL) {
        output_line("Ceiling   %s, release %" PRId64, json_string(start, "org"),
                    json_integer(start, "release", 0));
    }
    if (inherited != NULL) {
        output_line("Inherits  %s", inherited);
    }
    output_line("Status    %s%s%s", session_status_name(record->status),
                record->outcome != NULL ? ", " : "",
                record->outcome != NULL ? record->outcome : "");
    output_line("Verified  %s%s",
                verdict->kind == VERDICT_INTACT ? "yes" : "no: ", verdict->reason.message);
    output_line("Log       %s", record->log_path);
}

static void print_json(const struct host_place *place, const struct session_record *record,
                       const struct verdict *verdict)
{
    AUTO_SEAL struct seal seal = {0};
    AUTO_FREE char *pem = read_seal(place, record, &seal);
    AUTO_JSON cJSON *object = session_record_json(record);
    json_set_string(object, "verdict", verdict_name(verdict->kind));
    json_set_string(object, "device_key", pem);
    json_set(object, "statement", json_copy(seal.statement));
    output_json(object);
}

int session_show(const struct host_place *place, const struct session_record *record, bool as_json,
                 struct error *error)
{
    struct verdict verdict = {0};
    if (host_verify_session(place, record, &verdict, error) < 0) {
        return -1;
    }
    if (as_json) {
        print_json(place, record, &verdict);
        return 0;
    }
    AUTO_CLOSE int log = open(record->log_path, O_RDONLY | O_CLOEXEC);
    if (log < 0) {
        return error_errno(error, "cannot open %s", record->log_path);
    }
    print_heading(place, record, &verdict);
    output_line("%s", "");
    struct log_scan scan = {.visit = describe_event};
    if (log_scan(log, &scan, error) < 0) {
        return -1;
    }
    if (scan.verdict.kind != VERDICT_INTACT) {
        output_warning("the rest of the log is not shown: %s", scan.verdict.reason.message);
    }
    return 0;
}
