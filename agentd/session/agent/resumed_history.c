#include "agentd/session/agent/resumed_history.h"

#include "agentd/state/host_client.h"
#include "agentd/state/session_list.h"
#include "common/base/text.h"
#include "common/evidence/events.h"
#include "common/history/commit.h"

#include <stdlib.h>

static void drop_after(cJSON *events, int64_t turn)
{
    while (events->child != NULL && json_integer(events->child->prev, "turn", 0) > turn) {
        cJSON_Delete(cJSON_DetachItemViaPointer(events, events->child->prev));
    }
}

void resumed_history_rewind(struct resumed_history *history, int64_t turn)
{
    drop_after(history->tasks, turn);
    drop_after(history->steps, turn);
    drop_after(history->checkpoints, turn);
    history->turn = turn;
}

/* Once it has changed, no system prompt is the one that all the thinking so far is bound to. */
static void take_system_prompt(struct resumed_history *history, const cJSON *event)
{
    const cJSON *before = history->system_prompt;
    bool same = cJSON_Compare(json_get(event, "system"), json_get(before, "system"), true) &&
                cJSON_Compare(json_get(event, "tools"), json_get(before, "tools"), true);
    bool changed = before != NULL && (!same || json_is_true(before, "changed"));
    json_release(&history->system_prompt);
    history->system_prompt = json_copy(event);
    json_set_bool(history->system_prompt, "changed", changed);
}

/* An inherited one counts too: it may come from a session that is not in this line. */
static int take_promise(void *promises, const cJSON *event, struct error *error)
{
    (void)error;
    if (!text_equal(json_string(event, "type"), EVENT_PROMISE)) {
        return 0;
    }
    JSON_FOR (known, (cJSON *)promises) {
        if (text_equal(json_string(known, "action"), json_string(event, "action")) &&
            text_equal(json_string(known, "decision"), json_string(event, "decision"))) {
            return 0;
        }
    }
    json_push(promises, json_copy(event));
    return 0;
}

static int take_event(void *context, const cJSON *event, struct error *error)
{
    struct resumed_history *history = context;
    const char *type = json_string(event, "type");
    if (text_equal(type, EVENT_MESSAGE) || text_equal(type, EVENT_COMPACTION)) {
        json_push(history->steps, json_copy(event));
        history->turn = json_integer(event, "turn", history->turn);
    } else if (text_equal(type, EVENT_TASK)) {
        json_push(history->tasks, json_copy(event));
        if (history->steps->child == NULL) {
            text_replace(&history->first_task, json_string(event, "text"));
        }
    } else if (text_equal(type, EVENT_CHECKPOINT)) {
        json_push(history->checkpoints, json_copy(event));
    } else if (text_equal(type, EVENT_REWIND)) {
        resumed_history_rewind(history, json_integer(event, "turn", 0));
    } else if (text_equal(type, EVENT_TURN)) {
        text_replace(&history->provider, json_string(event, "provider"));
        text_replace(&history->model, json_string(event, "model"));
    } else if (text_equal(type, EVENT_WORKSPACE) && !json_is_true(event, "resumed")) {
        text_replace(&history->origin, json_string(event, "origin"));
        text_replace(&history->workspace, json_string(event, "name"));
        drop_after(history->checkpoints, -1);
    } else if (text_equal(type, EVENT_BRIEFING)) {
        take_system_prompt(history, event);
    }
    return take_promise(history->promises, event, error);
}

static bool is_run(const struct session_record *record)
{
    return text_equal(json_string(record->start, "kind"), "run");
}

static int find_named(const struct host_place *place, const char *root, const char *name,
                      struct session_record *record, struct error *error)
{
    AUTO_SESSION_RECORDS struct session_records all = {0};
    if (!text_equal(name, "last")) {
        return host_find_session(place, root, name, record, error);
    }
    if (host_list_sessions(place, root, &all, error) < 0) {
        return -1;
    }
    for (size_t index = all.count; index-- > 0;) {
        if (is_run(&all.items[index])) {
            return host_find_session(place, root, all.items[index].id, record, error);
        }
    }
    return error_set(error, "the project at %s has no 'chock run' session to continue", root);
}

static int check_resumable(const struct session_record *record, struct error *error)
{
    if (record->status == SESSION_RUNNING) {
        return error_set(error, "it is still running");
    }
    if (record->status == SESSION_CRASHED) {
        return error_set(error, "it crashed. Seal it first: chock sessions seal %s", record->id);
    }
    if (record->start != NULL && !is_run(record)) {
        return error_set(error, "'chock run' did not start it");
    }
    return 0;
}

/* Newest first. The links are only believed once the logs that hold them have been verified. */
static int find_line(const struct host_place *place, const char *root, const char *name,
                     struct session_records *line, struct error *error)
{
    AUTO_STRINGS struct strings seen = {0};
    const char *head = NULL;
    while (name != NULL) {
        struct session_record *record = ARRAY_PUSH(line->items, line->count);
        if (find_named(place, root, name, record, error) < 0) {
            return -1;
        }
        if (check_resumable(record, error) < 0) {
            return error_wrap(error, "cannot resume session %s", record->id);
        }
        if (strings_contain(&seen, record->id) ||
            (head != NULL && !text_equal(head, record->head))) {
            return error_set(error, "the log of session %s is not the one that was resumed",
                             record->id);
        }
        strings_add(&seen, record->id);
        name = json_string(json_get(record->start, "parent"), "session");
        head = json_string_or(json_get(record->start, "parent"), "head", "");
    }
    return 0;
}

int resumed_history_seal_if_crashed(const char *root, const char *name, struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    AUTO_SESSION_RECORD struct session_record record = {0};
    if (host_place_find(&place, error) < 0 || find_named(&place, root, name, &record, error) < 0) {
        return -1;
    }
    return record.status == SESSION_CRASHED ? host_seal_session(record.id, error) : 0;
}

int resumed_history_load(const char *root, const char *name, struct resumed_history *history,
                         struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    AUTO_SESSION_RECORDS struct session_records line = {0};
    if (host_place_find(&place, error) < 0 || find_line(&place, root, name, &line, error) < 0) {
        return -1;
    }
    history->promises = json_array();
    history->tasks = json_array();
    history->steps = json_array();
    history->checkpoints = json_array();
    for (size_t index = line.count; index-- > 0;) {
        const struct session_record *record = &line.items[index];
        if (host_read_session(&place, record, take_event, history, error) < 0) {
            return error_wrap(error, "cannot resume session %s", record->id);
        }
        strings_add(&history->sessions, record->id);
        text_copy(history->head, sizeof(history->head), record->head);
    }
    return 0;
}

int resumed_history_add_promises(const char *root, const char *name,
                                 struct resumed_history *history, struct error *error)
{
    AUTO_RESUMED_HISTORY struct resumed_history other = {0};
    if (resumed_history_load(root, name, &other, error) < 0) {
        return -1;
    }
    JSON_FOR (promise, other.promises) {
        take_promise(history->promises, promise, error);
    }
    return 0;
}

int resumed_history_conversation(const struct resumed_history *history,
                                 struct conversation *conversation, struct error *error)
{
    AUTO_JSON cJSON *saved = conversation_to_json(&(struct conversation){0});
    if (history->system_prompt != NULL && !json_is_true(history->system_prompt, "changed")) {
        json_set(saved, "system", json_copy(json_get(history->system_prompt, "system")));
        json_set(saved, "tools", json_copy(json_get(history->system_prompt, "tools")));
    }
    JSON_FOR (step, history->steps) {
        if (cJSON_IsArray(json_get(step, "messages"))) {
            json_set(saved, "messages", json_copy(json_get(step, "messages")));
        } else {
            json_push(json_get(saved, "messages"), json_copy(json_get(step, "message")));
        }
    }
    return conversation_from_json(saved, conversation, error);
}

int resumed_history_checkpoint(const struct resumed_history *history, struct checkpoint *checkpoint,
                               struct error *error)
{
    const cJSON *first = history->checkpoints->child;
    const cJSON *latest = first != NULL ? first->prev : NULL;
    const char *tree = json_string_or(latest, "tree", "");
    const char *head = json_string_or(latest, "head", "");
    if (latest != NULL &&
        (!object_id_is_valid(tree) || (head[0] != '\0' && !object_id_is_valid(head)))) {
        return error_set(error, "there is no checkpoint of that turn: %s",
                         json_string_or(latest, "error", "its record is malformed"));
    }
    text_copy(checkpoint->tree, sizeof(checkpoint->tree), tree);
    text_copy(checkpoint->head, sizeof(checkpoint->head), head);
    return 0;
}

void resumed_history_finish(struct resumed_history *history)
{
    strings_finish(&history->sessions);
    free(history->provider);
    free(history->model);
    free(history->origin);
    free(history->workspace);
    free(history->first_task);
    json_release(&history->promises);
    json_release(&history->system_prompt);
    json_release(&history->tasks);
    json_release(&history->steps);
    json_release(&history->checkpoints);
    *history = (struct resumed_history){0};
}
