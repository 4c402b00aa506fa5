#include "agentd/gateway/tap.h"

#include "agentd/gateway/responses.h"
#include "agentd/provider/repair.h"
#include "agentd/provider/scrub.h"
#include "common/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_HELD = 4096,
    LOGGED_NAME_BYTES = 128,
    LOGGED_ARGUMENT_BYTES = 64 << 10, /* For all the calls of a turn. */
};

struct tap_event {
    char *name;
    char *data;
    cJSON *parsed;
    cJSON *fragment; /* The string within `parsed` that continues earlier events, or NULL. */
};

/* Gives `text`, or `parsed` printed anew if that hides the key behind escapes. */
static char *scrub_parsed(const char *text, cJSON *parsed, const char *key)
{
    AUTO_FREE char *clean = xstrdup(text);
    if (key != NULL && parsed != NULL && strchr(text, '\\') != NULL) {
        AUTO_FREE char *before = json_print(parsed);
        scrub_reply(&(struct reply){.native = parsed}, key);
        AUTO_FREE char *after = json_print(parsed);
        if (!text_equal(before, after)) {
            return STEAL(after);
        }
    }
    scrub_text(&clean, key);
    return STEAL(clean);
}

static cJSON *parse_if_json(const char *text)
{
    cJSON *parsed = NULL;
    struct error is_not_json = {0};
    repair_parse(text, strlen(text), &parsed, &is_not_json);
    return parsed;
}

char *tap_scrub(const char *text, const char *key)
{
    AUTO_JSON cJSON *parsed = parse_if_json(text);
    return scrub_parsed(text, parsed, key);
}

static cJSON *first_of(const cJSON *array)
{
    return cJSON_IsArray(array) ? array->child : NULL;
}

static cJSON *find_fragment(const cJSON *event)
{
    static const char *const keys[] = {"text",    "partial_json",      "thinking",  "content",
                                       "refusal", "reasoning_content", "reasoning", "arguments"};
    const cJSON *choice = first_of(json_get(event, "choices"));
    cJSON *delta = json_get(choice != NULL ? choice : event, "delta");
    if (cJSON_IsString(delta)) {
        return delta;
    }
    const cJSON *function = json_get(first_of(json_get(delta, "tool_calls")), "function");
    for (size_t index = 0; index < ARRAY_LENGTH(keys); index++) {
        cJSON *found = json_get(function != NULL ? function : delta, keys[index]);
        if (cJSON_IsString(found) && found->valuestring[0] != '\0') {
            return found;
        }
    }
    return NULL;
}

static void write_event(const struct tap *tap, const struct tap_event *event)
{
    AUTO_FREE char *name = xstrdup(event->name);
    AUTO_FREE char *data = scrub_parsed(event->data, event->parsed, tap->key);
    scrub_text(&name, tap->key);
    if (name[0] != '\0') {
        buffer_printf(tap->out, "event: %.*s\n", (int)strcspn(name, "\n"), name);
    }
    for (char *rest = data, *line = NULL; (line = strsep(&rest, "\n")) != NULL;) {
        buffer_printf(tap->out, "data: %s\n", line);
    }
    buffer_append_byte(tap->out, '\n');
}

static void drop_held(struct tap *tap)
{
    for (size_t index = 0; index < tap->held_count; index++) {
        free(tap->held[index].name);
        free(tap->held[index].data);
        json_release(&tap->held[index].parsed);
    }
    free(STEAL(tap->held));
    tap->held_count = 0;
    buffer_finish(&tap->text);
    buffer_finish(&tap->clean_text);
    buffer_finish(&tap->tail);
}

/* If the held fragments spell the key, the first of them takes all their text, without it. */
static void release_held(struct tap *tap)
{
    buffer_append_text(&tap->clean_text, buffer_text(&tap->tail));
    const char *text = buffer_text(&tap->clean_text);
    bool spell_key = !text_equal(text, buffer_text(&tap->text));
    for (size_t index = 0; index < tap->held_count; index++) {
        struct tap_event *event = &tap->held[index];
        if (spell_key && event->fragment != NULL) {
            free(event->fragment->valuestring);
            event->fragment->valuestring = xstrdup(text);
            text = "";
            free(event->data);
            event->data = json_print(event->parsed);
        }
        write_event(tap, event);
    }
    drop_held(tap);
}

static int on_event(void *context, const char *name, const char *data, size_t length,
                    struct error *error)
{
    struct tap *tap = context;
    AUTO_JSON cJSON *parsed = parse_if_json(data);
    cJSON *fragment = find_fragment(parsed);
    if (tap->api == API_RESPONSES) {
        responses_read_event(&tap->stream.draft, parsed);
    }
    if (tap->hides_usage && cJSON_IsObject(json_get(parsed, "usage")) &&
        first_of(json_get(parsed, "choices")) == NULL) {
        return 0;
    }
    if (tap->held_count == MOST_HELD) {
        return error_set(error, "the answer keeps repeating the start of the key");
    }
    struct tap_event event = {xstrdup(name), xstrndup(data, length), STEAL(parsed), fragment};
    *ARRAY_PUSH(tap->held, tap->held_count) = event;
    if (fragment != NULL) {
        AUTO_FREE char *clean = scrub_piece(&tap->tail, fragment->valuestring, tap->key);
        buffer_append_text(&tap->text, fragment->valuestring);
        buffer_append_text(&tap->clean_text, clean);
    }
    if (tap->tail.length == 0 || (fragment == NULL && !text_equal(name, "ping"))) {
        release_held(tap);
    }
    return 0;
}

void tap_init(struct tap *tap, enum api api, const char *key, bool hides_usage)
{
    *tap = (struct tap){
        .api = api,
        .key = key,
        .hides_usage = hides_usage,
        .sse = {.event = on_event, .context = tap},
        .whole = {.limit = SSE_EVENT_LIMIT},
    };
    stream_init(&tap->stream, api_protocol(api), NULL, NULL);
}

bool tap_is_stream(const struct tap *tap)
{
    return tap->first != '\0' && strchr("{[<", tap->first) == NULL;
}

int tap_feed(struct tap *tap, const char *bytes, size_t length, struct buffer *out,
             struct error *error)
{
    /* The piece that held the fault has gone to the agent, as it may be the provider's error. */
    if (tap->stream.draft.fault.kind != FAULT_NONE) {
        return error_set(error, "the answer goes on after a fault");
    }
    for (size_t index = 0; index < length && tap->first == '\0'; index++) {
        tap->first = isspace((unsigned char)bytes[index]) ? '\0' : bytes[index];
    }
    if (tap->api != API_RESPONSES) {
        stream_feed(&tap->stream, bytes, length);
    }
    tap->out = out;
    if (tap_is_stream(tap)) {
        return sse_feed(&tap->sse, bytes, length, error);
    }
    if (!buffer_append(&tap->whole, bytes, length)) {
        return error_set(error, "the answer is larger than %d bytes", SSE_EVENT_LIMIT);
    }
    return 0;
}

bool tap_end(struct tap *tap, struct buffer *out)
{
    struct error already_broken = {0};
    tap->out = out;
    if (tap_is_stream(tap)) {
        sse_end(&tap->sse, &already_broken);
        release_held(tap);
    } else {
        AUTO_JSON cJSON *parsed = parse_if_json(buffer_text(&tap->whole));
        if (tap->api == API_RESPONSES) {
            responses_read_whole(&tap->stream.draft, parsed);
        }
        AUTO_FREE char *clean = scrub_parsed(buffer_text(&tap->whole), parsed, tap->key);
        buffer_append_text(out, clean);
    }
    AUTO_REPLY struct reply reply = {0};
    return tap->api == API_RESPONSES ? tap->stream.draft.ended
                                     : stream_end(&tap->stream, &reply) == 0;
}

/* Returns the length before the cut. */
static size_t set_cut(cJSON *call, const char *field, const char *text, size_t most,
                      const char *key)
{
    AUTO_FREE char *clean = tap_scrub(text, key);
    size_t length = strlen(clean);
    clean[length < most ? length : most] = '\0';
    json_set_string(call, field, clean);
    return length;
}

cJSON *tap_calls(const struct tap *tap)
{
    const struct draft *draft = &tap->stream.draft;
    cJSON *calls = json_array();
    size_t room = LOGGED_ARGUMENT_BYTES;
    for (size_t index = 0; index < draft->part_count; index++) {
        const struct draft_part *part = &draft->parts[index];
        const char *name = json_string(part->fields, "name");
        if (name == NULL) {
            continue;
        }
        cJSON *call = json_push(calls, json_object());
        set_cut(call, "id", json_string_or(part->fields, "id", ""), LOGGED_NAME_BYTES, tap->key);
        set_cut(call, "name", name, LOGGED_NAME_BYTES, tap->key);
        /* Half at most, so that one long call cannot push the next out of the log. */
        size_t share = room / 2;
        size_t length = set_cut(call, "arguments", buffer_text(&part->text), share, tap->key);
        if (length > share) {
            json_set_bool(call, "arguments_cut", true);
        }
        room -= length < share ? length : share;
    }
    return calls;
}

void tap_finish(struct tap *tap)
{
    drop_held(tap);
    stream_finish(&tap->stream);
    sse_finish(&tap->sse);
    buffer_finish(&tap->whole);
}
