#include "agentd/state/continuation.h"

#include "agentd/state/session_list.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/evidence/events.h"
#include "common/evidence/log.h"

#include <fcntl.h>
#include <stdlib.h>

struct reading {
    struct continuation found;
    bool needs_conversation;
};

/* It stops the scan, as an error would, once it has seen enough. */
static int take_event(void *context, const cJSON *event, struct error *error)
{
    struct reading *reading = context;
    const char *type = json_string(event, "type");
    if (text_equal(type, EVENT_WORKSPACE)) {
        text_replace(&reading->found.workspace, json_string(event, "name"));
        text_replace(&reading->found.origin, json_string(event, "origin"));
    } else if (text_equal(type, EVENT_TURN) || text_equal(type, EVENT_CONVERSATION_RESTORED)) {
        reading->needs_conversation = false;
    }
    return reading->found.origin != NULL && !reading->needs_conversation
               ? error_set(error, "enough")
               : 0;
}

static bool may_match(const struct continuation_query *query, const struct session_record *record)
{
    const char *agent = json_string(json_get(record->start, "wrapped"), "agent");
    return record->status != SESSION_RUNNING &&
           text_equal(json_string(record->start, "kind"), query->kind) &&
           (query->session == NULL || text_equal(query->session, record->id)) &&
           (query->agent == NULL || text_equal(query->agent, agent));
}

static bool matches(const struct continuation_query *query, const struct session_record *record,
                    struct reading *reading)
{
    AUTO_CLOSE int log = open(record->log_path, O_RDONLY | O_CLOEXEC);
    struct log_scan scan = {.visit = take_event, .context = reading};
    log_scan(log, &scan, &(struct error){0});
    const char *workspace = reading->found.workspace;
    return reading->found.origin != NULL && !reading->needs_conversation &&
           (query->workspace == NULL || text_equal(query->workspace, workspace)) &&
           (!query->is_unnamed || workspace == NULL);
}

int continuation_find(const struct continuation_query *query, struct continuation *found,
                      struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    AUTO_SESSION_RECORDS struct session_records all = {0};
    if (host_place_find(&place, error) < 0 ||
        host_list_sessions(&place, query->root, &all, error) < 0) {
        return -1;
    }
    for (size_t index = all.count; index-- > 0;) {
        struct reading reading = {.needs_conversation = query->agent != NULL};
        if (may_match(query, &all.items[index]) && matches(query, &all.items[index], &reading)) {
            *found = reading.found;
            found->session = xstrdup(all.items[index].id);
            break;
        }
        continuation_finish(&reading.found);
    }
    return 0;
}

void continuation_finish(struct continuation *continuation)
{
    free(STEAL(continuation->session));
    free(STEAL(continuation->workspace));
    free(STEAL(continuation->origin));
}
