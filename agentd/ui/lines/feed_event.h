/* One of the built-in agent's events, decoded for either front end. docs/agent.md lists them. */
#pragma once

#include "common/base/json.h"

enum feed_kind {
    FEED_KIND_OTHER,
    FEED_KIND_START,
    FEED_KIND_TEXT,
    FEED_KIND_RETRY,
    FEED_KIND_TURN,
    FEED_KIND_CALL,
    FEED_KIND_DECISION,
    FEED_KIND_RESULT,
    FEED_KIND_COMPACTION,
    FEED_KIND_END,
};

enum { FEED_DEPTHS = 33 }; /* The first agent, and subagents as deep as they can nest. */

/* It borrows from the JSON. Its strings are untrusted, and never NULL. */
struct feed_event {
    const cJSON *json;
    enum feed_kind kind;
    size_t depth; /* Below FEED_DEPTHS. */
    const char *tool;
    const char
        *text;     /* A piece of a reply, why a retry, a call's subject, an action or a result. */
    bool failed;   /* A decision refused, or a result is an error. */
    bool is_plain; /* A decision allowed, with nobody asked. */
    double cost;   /* The session's so far, at a turn or the end. Negative if unknown. */
};

struct feed_event feed_event_decode(const cJSON *json);

NEVER_NULL char *feed_event_describe_compaction(const struct feed_event *event);
