#include "policyd/api/lists.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/bundle/bundle.h"
#include "common/http/api.h"
#include "common/policy/action.h"
#include "common/tuf/ceilings.h"
#include "policyd/store/audit_trail.h"
#include "policyd/store/devices.h"
#include "policyd/store/invites.h"
#include "policyd/store/seals.h"
#include "policyd/store/sessions.h"
#include "policyd/store/tokens.h"

#include <string.h>

/* So that a page of the largest seals stays under API_RESPONSE_LIMIT. */
enum { MAX_ENVELOPES = 24 };

enum { FILTER_LIMIT = 1024 };

enum field_kind {
    FIELD_PLAIN,
    FIELD_TIME,
    FIELD_FLAG,
    FIELD_RELEASE,
    FIELD_GROUPS,
    FIELD_MILLIONTHS
};

/* How a column appears in an item. A NULL name ends a table. */
struct field {
    const char *name;
    const char *column;
    enum field_kind kind;
};

static const struct field device_fields[] = {
    {"id", "id", FIELD_PLAIN},
    {"owner", "owner", FIELD_PLAIN},
    {"hostname", "hostname", FIELD_PLAIN},
    {"groups", "group_names", FIELD_GROUPS},
    {"managed", "managed", FIELD_FLAG},
    {"release", "release_number", FIELD_RELEASE},
    {"agent", "agent", FIELD_PLAIN},
    {"problem", "problem", FIELD_PLAIN},
    {"doctor", "doctor", FIELD_PLAIN},
    {"reads", "reads", FIELD_PLAIN},
    {"invite", "invite", FIELD_PLAIN},
    {"revoked", "revoked_ms", FIELD_TIME},
    {"enrolled", "enrolled_ms", FIELD_TIME},
    {"last_seen", "last_seen_ms", FIELD_TIME},
    {0},
};

static const struct field session_fields[] = {
    {"id", "session", FIELD_PLAIN},
    {"seal", "sha256", FIELD_PLAIN},
    {"device", "device", FIELD_PLAIN},
    {"owner", "owner", FIELD_PLAIN},
    {"user", "user_name", FIELD_PLAIN},
    {"project", "project", FIELD_PLAIN},
    {"outcome", "outcome", FIELD_PLAIN},
    {"release", "release_number", FIELD_RELEASE},
    {"started", "started_ms", FIELD_TIME},
    {"ended", "ended_ms", FIELD_TIME},
    {"received", "received_ms", FIELD_TIME},
    {"hostname", "hostname", FIELD_PLAIN},
    {"refused", "refused", FIELD_PLAIN},
    {"commits", "commits", FIELD_PLAIN},
    {"cost", "cost_micros", FIELD_MILLIONTHS},
    {"currency", "currency", FIELD_PLAIN},
    {"log", "log_state", FIELD_PLAIN},
    {0},
};

static const struct field envelope_fields[] = {
    {"session", "session", FIELD_PLAIN},
    {"device", "device", FIELD_PLAIN},
    {"owner", "owner", FIELD_PLAIN},
    {"groups", "group_names", FIELD_GROUPS},
    {"received", "received_ms", FIELD_TIME},
    {"envelope", "envelope", FIELD_PLAIN},
    {0},
};

static const struct field invite_fields[] = {
    {"id", "id", FIELD_PLAIN},
    {"owner", "owner", FIELD_PLAIN},
    {"groups", "group_names", FIELD_GROUPS},
    {"managed", "managed", FIELD_FLAG},
    {"uses", "uses", FIELD_PLAIN},
    {"used", "used", FIELD_PLAIN},
    {"creator", "creator", FIELD_PLAIN},
    {"created", "created_ms", FIELD_TIME},
    {"expires", "expires_ms", FIELD_TIME},
    {"revoked", "revoked_ms", FIELD_TIME},
    {0},
};

static const struct field token_fields[] = {
    {"name", "name", FIELD_PLAIN},         {"role", "role", FIELD_PLAIN},
    {"created", "created_ms", FIELD_TIME}, {"expires", "expires_ms", FIELD_TIME},
    {"revoked", "revoked_ms", FIELD_TIME}, {0},
};

static const struct field audit_fields[] = {
    {"number", "number", FIELD_PLAIN},
    {"time", "time_ms", FIELD_TIME},
    {"actor", "actor", FIELD_PLAIN},
    {"act", "act", FIELD_PLAIN},
    {"subject", "subject", FIELD_PLAIN},
    {"detail", "detail", FIELD_PLAIN},
    {0},
};

static void set_field(cJSON *item, const struct field *field, const cJSON *row)
{
    int64_t number = json_integer(row, field->column, 0);
    if (field->kind == FIELD_GROUPS) {
        AUTO_STRINGS struct strings groups = {0};
        store_device_groups(row, &groups);
        json_set_strings(item, field->name, &groups);
    } else if (field->kind == FIELD_FLAG) {
        json_set_bool(item, field->name, number != 0);
    } else if (field->kind == FIELD_MILLIONTHS && cJSON_IsNumber(json_get(row, field->column))) {
        json_set_number(item, field->name, (double)number / 1e6);
    } else if (field->kind != FIELD_PLAIN && number == 0) {
        json_set(item, field->name, NULL);
    } else if (field->kind == FIELD_TIME) {
        tuf_set_time(item, field->name, number);
    } else {
        json_set(item, field->name, json_copy(json_get(row, field->column)));
    }
}

static void answer_rows(struct request *request, const struct field *fields, const cJSON *rows,
                        int64_t limit)
{
    cJSON *answer = request_answer(request);
    cJSON *items = json_set(answer, "items", json_array());
    JSON_FOR (row, rows) {
        cJSON *item = json_push(items, json_object());
        for (const struct field *field = fields; field->name != NULL; field++) {
            set_field(item, field, row);
        }
    }
    const cJSON *last_of_full_page = cJSON_GetArrayItem(rows, (int)limit - 1);
    json_set(answer, "next", json_copy(json_get(last_of_full_page, "number")));
}

static int answer_page(struct request *request, const struct field *fields,
                       int (*list)(struct database *, int64_t, int64_t, cJSON **, struct error *),
                       struct error *error)
{
    struct list_page page;
    AUTO_JSON cJSON *rows = NULL;
    if (request_page(request, API_MAX_PAGE, &page, error) < 0 ||
        list(request->server->database, page.after, page.limit, &rows, error) < 0) {
        return -1;
    }
    answer_rows(request, fields, rows, page.limit);
    return 0;
}

static int read_time(struct request *request, const char *name, int64_t *time_ms,
                     struct error *error)
{
    const char *text = json_string(request->query, name);
    if (text != NULL && !clock_parse(text, time_ms)) {
        return request_fail(request, 400, error,
                            "the parameter '%s' must be a time such as 2030-01-31T12:00:00Z", name);
    }
    if (text != NULL && *time_ms <= 0) {
        *time_ms = 1; /* 0 would mean that none was given. */
    }
    return 0;
}

int handle_envelopes(struct request *request, struct error *error)
{
    int64_t since_ms = 0;
    struct list_page page;
    AUTO_JSON cJSON *rows = NULL;
    if (request_page(request, MAX_ENVELOPES, &page, error) < 0 ||
        read_time(request, "since", &since_ms, error) < 0 ||
        store_list_envelopes(request->server->database, since_ms, page.after, page.limit, &rows,
                             error) < 0) {
        return -1;
    }
    answer_rows(request, envelope_fields, rows, page.limit);
    return 0;
}

/* A parameter that takes one word, or is absent. */
static int read_switch(struct request *request, const char *name, const char *word, bool *given,
                       struct error *error)
{
    const char *text = json_string(request->query, name);
    *given = text != NULL;
    if (text != NULL && !text_equal(text, word)) {
        return request_fail(request, 400, error, "the parameter '%s' can only be %s", name, word);
    }
    return 0;
}

/* An empty value is refused, or a script's unset variable would select everything. */
static int read_text(struct request *request, const char *name, const char **value,
                     struct error *error)
{
    *value = json_string(request->query, name);
    if (*value != NULL && (**value == '\0' || strlen(*value) > FILTER_LIMIT)) {
        return request_fail(request, 400, error, "the filter '%s' takes from 1 to %d bytes", name,
                            FILTER_LIMIT);
    }
    return 0;
}

static int read_device_filter(struct request *request, struct device_filter *filter,
                              struct error *error)
{
    filter->group = json_string(request->query, "group");
    filter->owner = json_string(request->query, "owner");
    if (read_switch(request, "behind", "true", &filter->behind, error) < 0 ||
        read_switch(request, "troubled", "true", &filter->troubled, error) < 0 ||
        read_switch(request, "revoked", "true", &filter->revoked, error) < 0 ||
        request_number(request, "reads_below", 1, INT32_MAX, &filter->reads_below, error) < 0 ||
        read_text(request, "search", &filter->search, error) < 0) {
        return -1;
    }
    if ((filter->group != NULL && tuf_check_group(filter->group, error) < 0) ||
        (filter->owner != NULL && enrolment_check_name("the owner", filter->owner, error) < 0)) {
        return request_refuse(request, 400);
    }
    return read_time(request, "unseen_since", &filter->unseen_since_ms, error);
}

int handle_devices(struct request *request, struct error *error)
{
    int64_t release = 0;
    struct device_filter filter = {.release = json_get(request->query, "release") != NULL ? &release
                                                                                          : NULL};
    struct list_page page;
    AUTO_JSON cJSON *rows = NULL;
    if (request_page(request, API_MAX_PAGE, &page, error) < 0 ||
        request_number(request, "release", 0, INT64_MAX, &release, error) < 0 ||
        read_device_filter(request, &filter, error) < 0 ||
        store_list_devices(request->server->database, &filter, page.after, page.limit, &rows,
                           error) < 0) {
        return -1;
    }
    answer_rows(request, device_fields, rows, page.limit);
    return 0;
}

int handle_invites(struct request *request, struct error *error)
{
    return answer_page(request, invite_fields, store_list_invites, error);
}

int handle_tokens(struct request *request, struct error *error)
{
    return answer_page(request, token_fields, store_list_tokens, error);
}

int handle_audit(struct request *request, struct error *error)
{
    return answer_page(request, audit_fields, store_list_audit, error);
}

static int read_session_filter(struct request *request, struct session_filter *filter,
                               struct error *error)
{
    if (read_text(request, "device", &filter->device, error) < 0 ||
        read_text(request, "owner", &filter->owner, error) < 0 ||
        read_text(request, "user", &filter->user, error) < 0 ||
        read_text(request, "project", &filter->project, error) < 0 ||
        read_text(request, "outcome", &filter->outcome, error) < 0 ||
        read_text(request, "denied", &filter->denied, error) < 0 ||
        read_text(request, "commit", &filter->commit, error) < 0 ||
        read_text(request, "search", &filter->search, error) < 0 ||
        read_time(request, "since", &filter->since_ms, error) < 0 ||
        read_time(request, "until", &filter->until_ms, error) < 0 ||
        read_switch(request, "order", "newest", &filter->newest_first, error) < 0) {
        return -1;
    }
    if (filter->commit != NULL && !bundle_is_commit(filter->commit)) {
        return request_fail(request, 400, error,
                            "the filter 'commit' takes 7 to 64 digits of a commit's id");
    }
    if (filter->denied != NULL && !text_equal(filter->denied, "*") &&
        action_check_pattern(filter->denied, error) < 0) {
        error_wrap(error, "the filter 'denied'");
        return request_refuse(request, 400);
    }
    return 0;
}

int handle_sessions(struct request *request, struct error *error)
{
    struct session_filter filter = {0};
    struct list_page page;
    AUTO_JSON cJSON *rows = NULL;
    if (request_page(request, API_MAX_PAGE, &page, error) < 0 ||
        read_session_filter(request, &filter, error) < 0 ||
        store_list_sessions(request->server->database, &filter, page.after, page.limit, &rows,
                            error) < 0) {
        return -1;
    }
    answer_rows(request, session_fields, rows, page.limit);
    return 0;
}
