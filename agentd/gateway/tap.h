/*
 * An answer on its way to the agent: read for its calls and usage, and rid of the provider's key,
 * however that is escaped or split between events. Nothing here does I/O.
 */
#pragma once

#include "agentd/gateway/api.h"
#include "agentd/provider/stream.h"

/* Callers may read `stream`. A tap must not be moved. */
struct tap {
    enum api api;
    const char *key;
    bool hides_usage;
    struct stream stream;

    struct sse sse;
    struct buffer *out;
    char first;          /* The first byte that is not white space, which tells JSON from events. */
    struct buffer whole; /* An answer that is not a stream. */

    /* Events wait here while their text ends in what could be the start of the key. */
    struct tap_event *held;
    size_t held_count;
    struct buffer text;
    struct buffer clean_text;
    struct buffer tail;
};

#define AUTO_TAP CLEANUP(tap_finish)

/*
 * Borrows `key`, which may be NULL. `hides_usage` drops chat's last chunk, which nobody asked for.
 */
void tap_init(struct tap *tap, enum api api, const char *key, bool hides_usage);

/* Appends what the agent may have now. Fails once the answer can no longer be metered. */
int tap_feed(struct tap *tap, const char *bytes, size_t length, struct buffer *out,
             struct error *error);

/*
 * Appends the rest: the last events, or all of an answer that is not a stream. True if it is whole.
 */
bool tap_end(struct tap *tap, struct buffer *out);

bool tap_is_stream(const struct tap *tap);

/* The tool calls so far, bounded, for the log: [{id, name, arguments, arguments_cut?}]. */
NEVER_NULL cJSON *tap_calls(const struct tap *tap);

/* A copy of any text from the provider, JSON or not, without the key. */
NEVER_NULL char *tap_scrub(const char *text, const char *key);

void tap_finish(struct tap *tap);
