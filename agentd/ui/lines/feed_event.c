#include "agentd/ui/lines/feed_event.h"

#include "agentd/protocol/feed_events.h"
#include "common/base/text.h"
#include "common/evidence/events.h"

#include <inttypes.h>

static const struct {
    const char *type;
    const char *text_key;
} kinds[] = {
    [FEED_KIND_OTHER] = {"", "text"},
    [FEED_KIND_START] = {FEED_START, "text"},
    [FEED_KIND_TEXT] = {FEED_TEXT, "text"},
    [FEED_KIND_RETRY] = {FEED_RETRY, "reason"},
    [FEED_KIND_TURN] = {EVENT_TURN, "text"},
    [FEED_KIND_CALL] = {EVENT_TOOL_CALL, "subject"},
    [FEED_KIND_DECISION] = {EVENT_DECISION, "action"},
    [FEED_KIND_RESULT] = {EVENT_TOOL_RESULT, "text"},
    [FEED_KIND_COMPACTION] = {EVENT_COMPACTION, "text"},
    [FEED_KIND_END] = {FEED_END, "text"},
};

struct feed_event feed_event_decode(const cJSON *json)
{
    enum feed_kind kind = FEED_KIND_END;
    while (kind != FEED_KIND_OTHER && !text_equal(kinds[kind].type, json_string(json, "type"))) {
        kind--;
    }
    int64_t depth = json_integer(json, "depth", 0);
    bool permitted = json_is_true(json, "permitted");
    return (struct feed_event){
        .json = json,
        .kind = kind,
        .depth = depth > 0 && depth < FEED_DEPTHS ? (size_t)depth : 0,
        .tool = json_string_or(json, "tool", ""),
        .text = json_string_or(json, kinds[kind].text_key, ""),
        .failed = kind == FEED_KIND_DECISION ? !permitted : json_is_true(json, "is_error"),
        .is_plain = permitted && text_equal(json_string(json, "decision"), "allow"),
        .cost = json_number(json, kind == FEED_KIND_TURN ? "total_cost" : "cost", -1),
    };
}

char *feed_event_describe_compaction(const struct feed_event *event)
{
    return xasprintf("the conversation was compacted from %" PRId64 " tokens to about %" PRId64,
                     json_integer(event->json, "tokens_before", 0),
                     json_integer(event->json, "tokens_after", 0));
}
