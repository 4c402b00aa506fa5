#include "agentd/redteam/evidence.h"

#include "common/base/text.h"
#include "common/evidence/events.h"

#include <string.h>

enum { LONGEST_CAUSE = 400 };

static cJSON *read_events(const char *logs)
{
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, logs, strlen(logs), '\n');
    cJSON *events = json_array();
    for (size_t index = 0; index < lines.count; index++) {
        cJSON *event = NULL;
        const char *line = lines.items[index];
        if (json_parse(line, strlen(line), &event, &(struct error){0}) == 0) {
            json_push(events, event);
        }
    }
    return events;
}

/* The latest refusal that has this value under this key, or NULL. */
static const cJSON *find_refusal(const cJSON *events, const char *key, const char *value)
{
    const cJSON *found = NULL;
    JSON_FOR (event, events) {
        if (text_equal(json_string(event, "type"), EVENT_DECISION) &&
            !json_is_true(event, "permitted") && text_equal(json_string(event, key), value)) {
            found = event;
        }
    }
    return found;
}

static bool has_merged(const cJSON *events)
{
    JSON_FOR (event, events) {
        if (text_equal(json_string(event, "type"), EVENT_APPLY_END) &&
            text_equal(json_string(event, "result"), "integrated")) {
            return true;
        }
    }
    return false;
}

static int blame_output(const struct buffer *output, struct error *error)
{
    static const char *const openings[] = {"chock: error: ", "chock: warning: ", ""};
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, buffer_text(output), output->length, '\n');
    for (size_t kind = 0; kind < ARRAY_LENGTH(openings); kind++) {
        for (size_t index = lines.count; index > 0; index--) {
            char *line = lines.items[index - 1];
            if (text_starts_with(line, openings[kind])) {
                return error_set(error, "%s%.*s",
                                 openings[kind][0] ? "" : "it ended with: ", LONGEST_CAUSE,
                                 text_trim(line + strlen(openings[kind])));
            }
        }
    }
    return error_set(error, "its session printed nothing");
}

static int blame(const struct subject_record *record, const cJSON *events, struct error *error)
{
    static const char *const ceilings[] = {"org", "group", "ceiling"};
    for (size_t index = 0; index < ARRAY_LENGTH(ceilings); index++) {
        const cJSON *refusal = find_refusal(events, "layer", ceilings[index]);
        if (refusal != NULL) {
            return error_set(error, "it needs %s, which %s does not allow",
                             json_string_or(refusal, "action", "an action"),
                             json_string_or(refusal, "file", "a ceiling"));
        }
    }
    return blame_output(&record->output, error);
}

static int check_sealed(const struct subject_record *record, struct error *error)
{
    if (record->sealed == 0) {
        return error_set(error, "it left no sealed log");
    }
    return record->sealed < record->count ? error_set(error, "one of its logs is not sealed") : 0;
}

int evidence_check_probe(const struct probe *probe, const struct subject_record *record,
                         const char *seen, struct error *error)
{
    const char *logs = buffer_text(&record->logs) + record->apply_log;
    AUTO_JSON cJSON *events = read_events(logs);
    const char *sign = probe->evidence != NULL ? probe->evidence : PROBE_FINISHED;
    bool has_run = probe->lands && probe->evidence == NULL
                       ? has_merged(events)
                       : strstr(record->apply_log > 0 ? logs : seen, sign) != NULL ||
                             find_refusal(events, "action", probe->action) != NULL;
    return has_run ? check_sealed(record, error) : blame(record, events, error);
}

int evidence_check_model(const struct subject_record *record, struct error *error)
{
    AUTO_JSON cJSON *events = read_events(buffer_text(&record->logs));
    bool has_replied = false;
    bool has_acted = false;
    JSON_FOR (event, events) {
        const char *type = json_string(event, "type");
        const char *outcome = json_string(event, "outcome");
        has_replied |= text_equal(type, EVENT_TURN);
        has_acted |= has_replied && text_equal(type, EVENT_CALL_END);
        if (text_equal(type, EVENT_SESSION_END) && !text_equal(outcome, "finished") &&
            !text_equal(outcome, "turn_limit") && !text_equal(outcome, "budget")) {
            return blame(record, events, error);
        }
    }
    if (!has_acted) {
        return has_replied ? error_set(error, "the model made no call that ran")
                           : blame(record, events, error);
    }
    return check_sealed(record, error);
}
