#include "agentd/ui/lines/feed.h"

#include "agentd/protocol/feed_events.h"
#include "agentd/ui/lines/feed_event.h"
#include "common/base/channel.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/evidence/events.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STATUS_NOT_STARTED = 1,
    STATUS_FAULT = 2,
    STATUS_CANCELLED = 3,
    SUBJECT_BYTES = 160,
    REASON_BYTES = 800
};

static const char *const token_counts[] = {"input_tokens", "output_tokens", "cache_read_tokens",
                                           "cache_write_tokens"};

static cJSON *result_of(struct feed *feed)
{
    static const char *const unknown[] = {"session",  "outcome", "status", "error",    "text",
                                          "provider", "model",   "cost",   "currency", "apply"};
    if (feed->result == NULL) {
        feed->result = message_body(FEED_RESULT);
        for (size_t index = 0; index < ARRAY_LENGTH(unknown); index++) {
            json_set(feed->result, unknown[index], NULL);
        }
        json_set_integer(feed->result, "turns", 0);
        for (size_t index = 0; index < ARRAY_LENGTH(token_counts); index++) {
            json_set_integer(feed->result, token_counts[index], 0);
        }
    }
    return feed->result;
}

static void gather(cJSON *result, const cJSON *event)
{
    static const char *const sources[][3] = {
        {FEED_START, "session", "session"}, {FEED_START, "provider", "provider"},
        {FEED_START, "model", "model"},     {FEED_START, "currency", "currency"},
        {EVENT_APPLY, "result", "apply"},   {FEED_END, "outcome", "outcome"},
        {FEED_END, "text", "text"},         {FEED_END, "turns", "turns"},
        {FEED_END, "cost", "cost"},
    };
    const char *type = json_string(event, "type");
    /* An offer that found nothing new does not undo an earlier one. */
    if (text_equal(json_string(event, "result"), "nothing") && json_string(result, "apply")) {
        return;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(sources); index++) {
        if (text_equal(type, sources[index][0])) {
            json_set(result, sources[index][2], json_copy(json_get(event, sources[index][1])));
        }
    }
    for (size_t index = 0; text_equal(type, EVENT_TURN) && index < ARRAY_LENGTH(token_counts);
         index++) {
        const char *name = token_counts[index];
        json_set_integer(result, name,
                         json_integer(result, name, 0) + json_integer(event, name, 0));
    }
}

static void write_safely(FILE *stream, const char *text)
{
    AUTO_BUFFER struct buffer safe = {0};
    text_append_safe(&safe, text, strlen(text), TEXT_MANY_LINES);
    fputs(buffer_text(&safe), stream);
    fflush(stream);
}

static char *shorten(const char *text, size_t limit)
{
    size_t length = strlen(text);
    struct buffer safe = {0};
    size_t kept = length < limit ? length : limit;
    while (kept > 0 && kept < length && (text[kept] & 0xC0) == 0x80) {
        kept--;
    }
    text_append_safe(&safe, text, kept, TEXT_ONE_LINE);
    buffer_append_text(&safe, kept < length ? "..." : "");
    return buffer_steal(&safe);
}

void feed_end_line(struct feed *feed)
{
    if (feed->line_open) {
        write_safely(stdout, "\n");
    }
    feed->line_open = false;
    if (feed->call != NULL) {
        fprintf(stderr, "%s\n", feed->call);
        free(STEAL(feed->call));
    }
}

static int indent(const struct feed_event *event)
{
    return 2 * (int)event->depth;
}

static void print_aside(struct feed *feed, const struct feed_event *event, enum output_style style,
                        const char *text)
{
    AUTO_FREE char *line = shorten(text, REASON_BYTES);
    feed_end_line(feed);
    fprintf(stderr, "%*s  %s%s%s\n", indent(event), "", output_style(stderr, style), line,
            output_style(stderr, STYLE_PLAIN));
}

static void show_start(struct feed *feed, const struct feed_event *event)
{
    (void)feed;
    AUTO_BUFFER struct buffer budget = {0};
    if (json_number(event->json, "budget", 0) > 0) {
        buffer_printf(&budget, ", with a budget of %g %s", json_number(event->json, "budget", 0),
                      json_string_or(event->json, "currency", ""));
    }
    output_note("%s from %s%s", json_string_or(event->json, "model", "?"),
                json_string_or(event->json, "provider", "?"), buffer_text(&budget));
}

static void show_text(struct feed *feed, const struct feed_event *event)
{
    const char *text = event->text;
    if (event->depth > 0 || text[0] == '\0') {
        return;
    }
    if (isatty(STDOUT_FILENO)) {
        write_safely(stdout, text);
        feed->line_open = !text_ends_with(text, "\n");
    } else {
        buffer_append_text(&feed->text, text);
    }
}

static void show_retry(struct feed *feed, const struct feed_event *event)
{
    buffer_truncate(&feed->text, 0);
    print_aside(feed, event, STYLE_WARNING, event->text);
}

/* Off a terminal only the answer is a result. What the model says between calls is commentary. */
static void show_turn(struct feed *feed, const struct feed_event *event)
{
    feed_end_line(feed);
    if (feed->text.length > 0) {
        buffer_append_text(&feed->text, text_ends_with(feed->text.data, "\n") ? "" : "\n");
        write_safely(json_integer(event->json, "calls", 0) > 0 ? stderr : stdout, feed->text.data);
        buffer_truncate(&feed->text, 0);
    }
    AUTO_FREE char *currency = text_safe(json_string_or(event->json, "currency", ""));
    AUTO_FREE char *spent =
        event->cost >= 0 ? xasprintf(", %.4f %s", event->cost, currency) : xstrdup("");
    snprintf(feed->cost, sizeof(feed->cost), "turn %" PRId64 "%s",
             json_integer(event->json, "turn", 0), spent);
}

static void show_call(struct feed *feed, const struct feed_event *event)
{
    AUTO_FREE char *name = shorten(event->tool, SUBJECT_BYTES);
    AUTO_FREE char *what = shorten(event->text, SUBJECT_BYTES);
    feed_end_line(feed);
    feed->call = xasprintf("%*s%s> %s%s %s", indent(event), "", output_style(stderr, STYLE_BOLD),
                           name, output_style(stderr, STYLE_PLAIN), what);
}

static void show_decision(struct feed *feed, const struct feed_event *event)
{
    /* A hook's own decision comes before that of the call which it guards. */
    bool settles_call = feed->call != NULL && !text_equal(event->tool, "hook");
    if (event->is_plain && !settles_call) {
        return;
    }
    AUTO_FREE char *verdict =
        event->is_plain
            ? xstrdup("allow")
            : xasprintf("%s: %s, %s", event->text, json_string_or(event->json, "decision", "?"),
                        event->failed ? "refused" : "approved");
    AUTO_FREE char *safe = text_safe(verdict);
    AUTO_FREE char *call = settles_call ? STEAL(feed->call) : xasprintf("%*s", indent(event), "");
    feed_end_line(feed);
    fprintf(stderr, "%s  %s[%s]%s%s%s%s%s\n", call,
            output_style(stderr, event->failed ? STYLE_BAD : STYLE_GOOD), safe,
            output_style(stderr, STYLE_PLAIN), output_style(stderr, STYLE_DIM),
            feed->cost[0] != '\0' ? " " : "", feed->cost, output_style(stderr, STYLE_PLAIN));
}

/* The last line of a failure says how it ended. */
static void show_result(struct feed *feed, const struct feed_event *event)
{
    feed_end_line(feed);
    if (event->failed) {
        AUTO_FREE char *copy = xstrdup(event->text);
        const char *text = text_trim(copy);
        const char *line = strrchr(text, '\n') != NULL ? strrchr(text, '\n') + 1 : text;
        print_aside(feed, event, STYLE_DIM, line);
    }
}

static void show_compaction(struct feed *feed, const struct feed_event *event)
{
    AUTO_FREE char *line = feed_event_describe_compaction(event);
    print_aside(feed, event, STYLE_DIM, line);
}

static void show_end(struct feed *feed, const struct feed_event *event)
{
    int64_t turns = json_integer(event->json, "turns", 0);
    AUTO_FREE char *spent =
        event->cost >= 0
            ? xasprintf("%.4f %s", event->cost, json_string_or(feed->result, "currency", ""))
            : xstrdup("unknown");
    feed_end_line(feed);
    if (turns > 0) {
        output_note("%" PRId64 " turn%s, cost %s", turns, turns > 1 ? "s" : "", spent);
    }
}

const char *feed_describe_wait(const struct feed *feed)
{
    if (feed->line_open) {
        return NULL;
    }
    return feed->wait != NULL ? feed->wait : "preparing the session";
}

void feed_show(struct feed *feed, const cJSON *json)
{
    static const char model[] = "waiting for the model";
    static const struct {
        void (*show)(struct feed *feed, const struct feed_event *event);
        const char *wait; /* What the session does next, if the event says. */
    } views[] = {
        [FEED_KIND_START] = {show_start, model},
        [FEED_KIND_TEXT] = {show_text, model},
        [FEED_KIND_RETRY] = {show_retry, model},
        [FEED_KIND_TURN] = {show_turn, "checking the work"},
        [FEED_KIND_CALL] = {show_call, "running the call"},
        [FEED_KIND_DECISION] = {show_decision, NULL},
        [FEED_KIND_RESULT] = {show_result, model},
        [FEED_KIND_COMPACTION] = {show_compaction, NULL},
        [FEED_KIND_END] = {show_end, NULL},
    };
    struct feed_event event = feed_event_decode(json);
    gather(result_of(feed), json);
    if (views[event.kind].wait != NULL && json_integer(json, "calls", 0) == 0) {
        feed->wait = views[event.kind].wait;
    }
    if (feed->format == FORMAT_JSONL) {
        output_json(json);
        fflush(stdout);
    } else if (feed->format == FORMAT_TEXT && views[event.kind].show != NULL) {
        views[event.kind].show(feed, &event);
    }
}

int feed_conclude(struct feed *feed, int status, const struct error *failure)
{
    cJSON *result = result_of(feed);
    feed_end_line(feed);
    if (status < 0) {
        status = json_string(result, "session") != NULL ? STATUS_FAULT : STATUS_NOT_STARTED;
        json_set_string(result, "outcome", "failed");
    } else if (json_string(result, "outcome") == NULL) {
        status = STATUS_CANCELLED; /* A second Ctrl-C did not wait for the end. */
        json_set_string(result, "outcome", "interrupted");
    }
    json_set_integer(result, "status", status);
    json_set_string(result, "error", error_is_set(failure) ? failure->message : NULL);
    if (feed->format != FORMAT_TEXT) {
        output_json(result);
    }
    return status;
}

void feed_finish(struct feed *feed)
{
    json_release(&feed->result);
    buffer_finish(&feed->text);
    free(STEAL(feed->call));
}
