#include "agentd/session/apply/apply_log.h"

#include "common/base/channel.h"
#include "common/evidence/events.h"

int apply_log_intent(struct recorder_link *link, const cJSON *event, struct error *error)
{
    return recorder_link_append(link, event, error) < 0 ? -1 : recorder_link_sync(link, error);
}

int apply_log_end(struct recorder_link *link, const char *result, const char *reason,
                  struct error *error)
{
    AUTO_JSON cJSON *event = message_body(EVENT_APPLY_END);
    json_set_string(event, "result", result);
    json_set_string(event, "reason", reason);
    return recorder_link_append(link, event, error);
}

int apply_log_failure(struct recorder_link *link, const struct error *failure)
{
    apply_log_end(link, failure->kind == ERROR_HALF_DONE ? "unfinished" : "failed",
                  failure->message, &(struct error){0});
    return -1;
}
