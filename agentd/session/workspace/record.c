#include "agentd/session/workspace/record.h"

#include "common/base/text.h"
#include "common/history/commit.h"

#include <stdlib.h>

enum { RECORD_VERSION = 1, RECORD_LIMIT = 256 << 20 };

cJSON *record_to_json(const struct record *record)
{
    cJSON *json = json_object();
    json_set_integer(json, "version", RECORD_VERSION);
    json_set_string(json, "session", record->session);
    if (!text_equal(record->origin, record->session)) {
        json_set_string(json, "origin", record->origin);
    }
    if (record->name != NULL) {
        json_set_string(json, "name", record->name);
    }
    if (record->session_count > 0) {
        json_set_strings(json, "sessions", &record->sessions);
        json_set_integer(json, "session_count", record->session_count);
    }
    json_set_bytes(json, "root", record->root);
    json_set_integer(json, "created_ms", record->created_ms);
    if (record->bytes > 0) {
        json_set_integer(json, "bytes", record->bytes);
    }
    json_set_string(json, "fingerprint", record->fingerprint);
    json_set_bool(json, "git", record->git);
    json_set_bool(json, "clean", record->clean);
    json_set_bool(json, "read_only", record->read_only);
    if (record->branch != NULL) {
        json_set_bytes(json, "branch", record->branch);
    }
    json_set_string(json, "head", record->start.head);
    json_set_string(json, "base", record->start.base);
    json_set_string(json, "staged", record->start.staged);
    json_set_string(json, "snapshot", record->start.snapshot);
    json_set_bool(json, "history", record->start.history);
    if (record->start.policy != POLICY_MATCH_UNKNOWN) {
        json_set_bool(json, "policy_matches_head", record->start.policy == POLICY_MATCH_YES);
    }
    if (record->denied.count > 0) {
        json_set(json, "denied", hidden_paths_to_json(&record->denied));
    }
    if (record->allowed.count > 0) {
        json_set_bytes_list(json, "allow_read", &record->allowed);
    }
    json_set_bytes_list(json, "withheld", &record->withheld);
    json_set_bytes_list(json, "nested", &record->nested);
    json_set_bytes_list(json, "overlays", &record->overlays);
    if (record->overlay_links.count > 0) {
        json_set_bytes_list(json, "overlay_links", &record->overlay_links);
    }
    return json;
}

static int read_id(const cJSON *json, const char *key, char id[GIT_ID_SIZE], struct error *error)
{
    const char *text = NULL;
    if (json_need_string(json, key, &text, error) < 0) {
        return -1;
    }
    if (text[0] != '\0' && !object_id_is_valid(text)) {
        return error_set(error, "\"%s\" is not an object id", key);
    }
    text_copy(id, GIT_ID_SIZE, text);
    return 0;
}

static int read_start(const cJSON *json, struct record_start *start, struct error *error)
{
    start->history = json_is_true(json, "history");
    if (json_get(json, "policy_matches_head") != NULL) {
        start->policy =
            json_is_true(json, "policy_matches_head") ? POLICY_MATCH_YES : POLICY_MATCH_NO;
    }
    if (read_id(json, "head", start->head, error) < 0 ||
        read_id(json, "base", start->base, error) < 0 ||
        read_id(json, "staged", start->staged, error) < 0) {
        return -1;
    }
    return read_id(json, "snapshot", start->snapshot, error);
}

/* Release 0.2.0 stored one list, with no exceptions. */
static int read_denied(const cJSON *json, struct hidden_paths *denied, struct error *error)
{
    AUTO_STRINGS struct strings list = {0};
    if (json_get(json, "deny_read") != NULL &&
        json_need_bytes_list(json, "deny_read", &list, error) < 0) {
        return -1;
    }
    hidden_paths_add(denied, &list, &(struct strings){0});
    return hidden_paths_from_json(json_get(json, "denied"), denied, error);
}

int record_from_json(const cJSON *json, struct record *record, struct error *error)
{
    const char *session = NULL;
    if (json_need_version(json, RECORD_VERSION, error) < 0 ||
        json_need_string(json, "session", &session, error) < 0 ||
        json_need_bytes(json, "root", &record->root, error) < 0 ||
        json_need_integer(json, "created_ms", &record->created_ms, error) < 0 ||
        read_denied(json, &record->denied, error) < 0 ||
        json_need_bytes_list(json, "withheld", &record->withheld, error) < 0 ||
        json_need_bytes_list(json, "nested", &record->nested, error) < 0 ||
        json_need_bytes_list(json, "overlays", &record->overlays, error) < 0 ||
        (json_get(json, "overlay_links") != NULL &&
         json_need_bytes_list(json, "overlay_links", &record->overlay_links, error) < 0) ||
        (json_get(json, "allow_read") != NULL &&
         json_need_bytes_list(json, "allow_read", &record->allowed, error) < 0) ||
        (json_get(json, "sessions") != NULL &&
         json_need_strings(json, "sessions", &record->sessions, error) < 0) ||
        (json_get(json, "branch") != NULL &&
         json_need_bytes(json, "branch", &record->branch, error) < 0)) {
        return -1;
    }
    record->session = xstrdup(session);
    record->origin = xstrdup(json_string_or(json, "origin", session));
    text_replace(&record->name, json_string(json, "name"));
    record->bytes = json_integer(json, "bytes", 0);
    record->session_count = json_integer(json, "session_count", 0);
    record->fingerprint = xstrdup(json_string_or(json, "fingerprint", ""));
    record->git = json_is_true(json, "git");
    record->clean = json_is_true(json, "clean");
    record->read_only = json_is_true(json, "read_only");
    return read_start(json, &record->start, error);
}

int record_read(const char *path, struct record *record, struct error *error)
{
    AUTO_JSON cJSON *json = NULL;
    if (json_read_file(path, RECORD_LIMIT, &json, error) < 0) {
        return -1;
    }
    return record_from_json(json, record, error) < 0 ? error_wrap(error, "%s", path) : 0;
}

const char *record_find_newly_hidden(const struct record *record,
                                     const struct policy_settings *settings)
{
    for (size_t index = 0; index < record->allowed.count; index++) {
        if (!strings_contain(&settings->allow_read, record->allowed.items[index])) {
            return record->allowed.items[index];
        }
    }
    return hidden_paths_find_new(&record->denied, &settings->hidden);
}

void record_note_readable(struct record *record, const struct policy_settings *settings)
{
    hidden_paths_finish(&record->denied);
    hidden_paths_add_all(&record->denied, &settings->hidden);
    strings_finish(&record->allowed);
    strings_add_vector(&record->allowed, strings_vector(&settings->allow_read));
}

void record_hand_to(struct record *record, const char *session)
{
    if (text_equal(record->session, session)) {
        return;
    }
    struct strings earlier = {0};
    size_t first = record->sessions.count < RECORD_MOST_SESSIONS ? 0 : 1;
    strings_add_vector(&earlier, strings_vector(&record->sessions) + first);
    strings_add(&earlier, record->session);
    strings_finish(&record->sessions);
    record->sessions = earlier;
    record->session_count++;
    text_replace(&record->session, session);
}

void record_take_identity(struct record *record, const struct record *model)
{
    text_replace(&record->session, model->session);
    text_replace(&record->origin, model->origin);
    text_replace(&record->name, model->name);
    strings_finish(&record->sessions);
    strings_add_vector(&record->sessions, strings_vector(&model->sessions));
    record->session_count = model->session_count;
}

void record_finish(struct record *record)
{
    free(record->name);
    strings_finish(&record->sessions);
    free(record->session);
    free(record->origin);
    free(record->root);
    free(record->fingerprint);
    free(record->branch);
    hidden_paths_finish(&record->denied);
    strings_finish(&record->allowed);
    strings_finish(&record->withheld);
    strings_finish(&record->nested);
    strings_finish(&record->overlays);
    strings_finish(&record->overlay_links);
    *record = (struct record){0};
}
