#include "agentd/ui/lines/feed.h"

#include "agentd/protocol/feed_events.h"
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

static char *shorten(const char *text, size_t length, size_t limit)
{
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

static int indent(const cJSON *event)
{
    return 2 * (int)json_integer(event, "depth", 0);
}

static void print_aside(struct feed *feed, const cJSON *event, enum output_style style,
                        const char *text, size_t length)
{
    AUTO_FREE char *line = shorten(text, length, REASON_BYTES);
    feed_end_line(feed);
    fprintf(stderr, "%*s  %s%s%s\n", indent(event), "", output_style(stderr, style), line,
            output_style(stderr, STYLE_PLAIN));
}

static void show_start(struct feed *feed, const cJSON *event)
{
    (void)feed;
    AUTO_BUFFER struct buffer budget = {0};
    if (json_number(event, "budget", 0) > 0) {
        buffer_printf(&budget, ", with a budget of %g %s", json_number(event, "budget", 0),
                      json_string_or(event, "currency", ""));
    }
    output_note("%s from %s%s", json_string_or(event, "model", "?"),
                json_string_or(event, "provider", "?"), buffer_text(&budget));
}

static void show_text(struct feed *feed, const cJSON *event)
{
    const char *text = json_string_or(event, "text", "");
    if (indent(event) > 0 || text[0] == '\0') {
        return;
    }
    if (isatty(STDOUT_FILENO)) {
        write_safely(stdout, text);
        feed->line_open = !text_ends_with(text, "\n");
    } else {
        buffer_append_text(&feed->text, text);
    }
}

static void show_retry(struct feed *feed, const cJSON *event)
{
    const char *line = json_string_or(event, "reason", "?");
    buffer_truncate(&feed->text, 0);
    print_aside(feed, event, STYLE_WARNING, line, strlen(line));
}

/* Off a terminal only the answer is a result. What the model says between calls is commentary. */
static void show_turn(struct feed *feed, const cJSON *event)
{
    feed_end_line(feed);
    if (feed->text.length > 0) {
        buffer_append_text(&feed->text, text_ends_with(feed->text.data, "\n") ? "" : "\n");
        write_safely(json_integer(event, "calls", 0) > 0 ? stderr : stdout, feed->text.data);
        buffer_truncate(&feed->text, 0);
    }
    double cost = json_number(event, "total_cost", -1);
    AUTO_FREE char *currency = text_safe(json_string_or(event, "currency", ""));
    AUTO_FREE char *spent = cost >= 0 ? xasprintf(", %.4f %s", cost, currency) : xstrdup("");
    snprintf(feed->cost, sizeof(feed->cost), "turn %" PRId64 "%s", json_integer(event, "turn", 0),
             spent);
}

static void show_call(struct feed *feed, const cJSON *event)
{
    const char *tool = json_string_or(event, "tool", "?");
    const char *subject = json_string_or(event, "subject", "");
    AUTO_FREE char *name = shorten(tool, strlen(tool), SUBJECT_BYTES);
    AUTO_FREE char *what = shorten(subject, strlen(subject), SUBJECT_BYTES);
    feed_end_line(feed);
    feed->call = xasprintf("%*s%s> %s%s %s", indent(event), "", output_style(stderr, STYLE_BOLD),
                           name, output_style(stderr, STYLE_PLAIN), what);
}

static void show_decision(struct feed *feed, const cJSON *event)
{
    bool permitted = json_is_true(event, "permitted");
    const char *tool = json_string_or(event, "tool", "");
    bool plain = permitted && text_equal(json_string(event, "decision"), "allow");
    /* A hook's own decision comes before that of the call which it guards. */
    bool settles_call = feed->call != NULL && !text_equal(tool, "hook");
    if (plain && !settles_call) {
        return;
    }
    AUTO_FREE char *verdict = plain ? xstrdup("allow")
                                    : xasprintf("%s: %s, %s", json_string_or(event, "action", "?"),
                                                json_string_or(event, "decision", "?"),
                                                permitted ? "approved" : "refused");
    AUTO_FREE char *safe = text_safe(verdict);
    AUTO_FREE char *call = settles_call ? STEAL(feed->call) : xasprintf("%*s", indent(event), "");
    feed_end_line(feed);
    fprintf(stderr, "%s  %s[%s]%s%s%s%s%s\n", call,
            output_style(stderr, permitted ? STYLE_GOOD : STYLE_BAD), safe,
            output_style(stderr, STYLE_PLAIN), output_style(stderr, STYLE_DIM),
            feed->cost[0] != '\0' ? " " : "", feed->cost, output_style(stderr, STYLE_PLAIN));
}

/* The last line of a failure says how it ended. */
static void show_result(struct feed *feed, const cJSON *event)
{
    feed_end_line(feed);
    if (json_is_true(event, "is_error")) {
        AUTO_FREE char *copy = xstrdup(json_string_or(event, "text", ""));
        const char *text = text_trim(copy);
        const char *line = strrchr(text, '\n') != NULL ? strrchr(text, '\n') + 1 : text;
        print_aside(feed, event, STYLE_DIM, line, strlen(line));
    }
}

static void show_compaction(struct feed *feed, const cJSON *event)
{
    AUTO_FREE char *line =
        xasprintf("the conversation was compacted from %" PRId64 " tokens to about %" PRId64,
                  json_integer(event, "tokens_before", 0), json_integer(event, "tokens_after", 0));
    print_aside(feed, event, STYLE_DIM, line, strlen(line));
}

static void show_end(struct feed *feed, const cJSON *event)
{
    int64_t turns = json_integer(event, "turns", 0);
    double cost = json_number(event, "cost", -1);
    AUTO_FREE char *spent =
        cost >= 0 ? xasprintf("%.4f %s", cost, json_string_or(feed->result, "currency", ""))
                  : xstrdup("unknown");
    feed_end_line(feed);
    if (turns > 0) {
        output_note("%" PRId64 " turn%s, cost %s", turns, turns > 1 ? "s" : "", spent);
    }
}

static void follow_wait(struct feed *feed, const cJSON *event)
{
    const char *type = json_string(event, "type");
    if (text_equal(type, EVENT_TOOL_CALL)) {
        feed->wait = "running the call";
    } else if (text_equal(type, EVENT_TURN) && json_integer(event, "calls", 0) == 0) {
        feed->wait = "checking the work";
    } else if (text_equal(type, FEED_START) || text_equal(type, EVENT_TOOL_RESULT) ||
               text_equal(type, FEED_TEXT) || text_equal(type, FEED_RETRY)) {
        feed->wait = "waiting for the model";
    }
}

const char *feed_describe_wait(const struct feed *feed)
{
    if (feed->line_open) {
        return NULL;
    }
    return feed->wait != NULL ? feed->wait : "preparing the session";
}

void feed_show(struct feed *feed, const cJSON *event)
{
    static const struct {
        const char *type;
        void (*show)(struct feed *feed, const cJSON *event);
    } views[] = {
        {FEED_START, show_start},
        {FEED_TEXT, show_text},
        {FEED_RETRY, show_retry},
        {EVENT_TURN, show_turn},
        {EVENT_TOOL_CALL, show_call},
        {EVENT_DECISION, show_decision},
        {EVENT_TOOL_RESULT, show_result},
        {EVENT_COMPACTION, show_compaction},
        {FEED_END, show_end},
    };
    gather(result_of(feed), event);
    follow_wait(feed, event);
    if (feed->format == FORMAT_JSONL) {
        output_json(event);
        fflush(stdout);
    }
    for (size_t index = 0; feed->format == FORMAT_TEXT && index < ARRAY_LENGTH(views); index++) {
        if (text_equal(views[index].type, json_string(event, "type"))) {
            views[index].show(feed, event);
        }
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
