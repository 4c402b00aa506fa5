/* Showing the built-in agent's events: as lines for people, or as JSON. */
#pragma once

#include "common/base/json.h"

enum feed_format { FORMAT_TEXT, FORMAT_JSON, FORMAT_JSONL };

/* Set `format`, and zero the rest. */
struct feed {
    enum feed_format format;
    cJSON *result;      /* What is known of it so far. */
    struct buffer text; /* Of the present turn, where it cannot be shown as it comes. */
    bool line_open;     /* Streamed text has left the cursor within a line. */
    char *call;         /* A tool call that waits for its decision, to share a line with it. */
    char cost[48];
    const char *wait; /* What the session is doing, going by its last event. */
};

#define AUTO_FEED CLEANUP(feed_finish)

void feed_show(struct feed *feed, const cJSON *json);

/* A label for a progress line; NULL if there should be none now. */
const char *feed_describe_wait(const struct feed *feed);

/* Call it before anything else is written to the terminal. */
void feed_end_line(struct feed *feed);

/* Prints the result of a session that ended as client_run says, and returns the exit status. */
int feed_conclude(struct feed *feed, int status, const struct error *failure);

void feed_finish(struct feed *feed);
