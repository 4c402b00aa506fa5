#include "agentd/session/model/stream.h"

#include "agentd/session/model/chat.h"
#include "agentd/session/model/json_repair.h"
#include "agentd/session/model/messages.h"
#include "common/base/text.h"

#include <ctype.h>

enum { USUAL_TOKEN_BYTES = 4 };

static bool is_json(const struct stream *stream)
{
    return stream->first == '{' || stream->first == '[';
}

static int read_json(struct stream *stream, const char *name, const char *text, size_t length)
{
    struct reply_draft *draft = &stream->draft;
    AUTO_JSON cJSON *event = NULL;
    struct error error = {0};
    bool parsed = repair_parse(text, length, &event, &error) == 0;
    if (parsed && fault_from_event(&draft->fault, event)) {
        return -1;
    }
    if (text_equal(name, "error")) {
        AUTO_FREE char *printed = parsed ? json_print(event) : NULL;
        return fault_set(&draft->fault, FAULT_PASSING, "%s", parsed ? printed : text);
    }
    if (!parsed) {
        return fault_set(&draft->fault, FAULT_PASSING, "the reply is broken: an event is not JSON");
    }
    if (stream->protocol == PROTOCOL_CHAT) {
        return chat_read_event(draft, event);
    }
    return is_json(stream) ? messages_read_whole(draft, event) : messages_read_event(draft, event);
}

/* Others, such as pings and a trailer of metrics, need not even be JSON. */
static bool is_known_event(const char *name)
{
    return name[0] == '\0' || text_equal(name, "error") || text_starts_with(name, "message") ||
           text_starts_with(name, "content_block") || text_starts_with(name, "chat.");
}

static int on_event(void *context, const char *name, const char *data, size_t length,
                    struct error *error)
{
    (void)error;
    struct stream *stream = context;
    if (stream->draft.ended || !is_known_event(name)) {
        return 0;
    }
    if (stream->protocol == PROTOCOL_CHAT && text_starts_with(data, "[DONE]")) {
        stream->draft.ended = true;
        return 0;
    }
    return read_json(stream, name, data, length);
}

void stream_init(struct stream *stream, enum protocol protocol,
                 void (*on_text)(void *context, const char *text), void *context)
{
    *stream = (struct stream){
        .protocol = protocol,
        .draft = {.on_text = on_text, .context = context},
        .sse = {.event = on_event, .context = stream},
        .whole = {.limit = SSE_EVENT_LIMIT},
    };
}

int stream_feed(struct stream *stream, const char *bytes, size_t length)
{
    struct fault *fault = &stream->draft.fault;
    if (fault->kind != FAULT_NONE) {
        return -1;
    }
    for (size_t index = 0; index < length && stream->first == '\0'; index++) {
        stream->first = isspace((unsigned char)bytes[index]) ? '\0' : bytes[index];
    }
    stream->length += length;
    if (stream->length > STREAM_LIMIT ||
        (is_json(stream) && !buffer_append(&stream->whole, bytes, length))) {
        return fault_set(fault, FAULT_FINAL, "the reply is too large");
    }
    struct error error = {0};
    if (!is_json(stream) && sse_feed(&stream->sse, bytes, length, &error) < 0) {
        return error_is_set(&error) ? fault_set(fault, FAULT_FINAL, "%s", error.message) : -1;
    }
    return 0;
}

int stream_end(struct stream *stream, struct reply *reply)
{
    struct reply_draft *draft = &stream->draft;
    bool is_chat = stream->protocol == PROTOCOL_CHAT;
    struct error unused = {0};
    if (draft->fault.kind != FAULT_NONE ||
        (is_json(stream) ? read_json(stream, "", stream->whole.data, stream->whole.length)
                         : sse_end(&stream->sse, &unused)) < 0) {
        return -1;
    }
    if (!(is_chat ? chat_is_complete(draft) : messages_is_complete(draft))) {
        if (stream->first == '<' || is_json(stream)) {
            return fault_set(&draft->fault, FAULT_FINAL,
                             "the answer is not a model's reply. Check the provider's base URL");
        }
        return fault_set(&draft->fault, FAULT_PASSING, "the reply broke off before its end");
    }
    *reply = (struct reply){
        .text = xstrdup(buffer_text(&draft->text)),
        .stop = draft->stop,
        .usage = draft->usage,
    };
    if (is_chat) {
        chat_make_reply(draft, reply);
    } else {
        messages_make_reply(draft, reply);
    }
    return 0;
}

bool stream_usage(const struct stream *stream, int64_t input_estimate, struct usage *usage)
{
    const struct reply_draft *draft = &stream->draft;
    int64_t output_estimate =
        (int64_t)(draft->output_bytes + USUAL_TOKEN_BYTES - 1) / USUAL_TOKEN_BYTES;
    *usage = draft->usage;
    /* Some servers send zeros in place of counts. */
    if (usage_total(usage) == 0) {
        *usage = (struct usage){.input = input_estimate, .output = output_estimate};
        return true;
    }
    if ((!draft->has_stop || usage->output == 0) && usage->output < output_estimate) {
        usage->output = output_estimate;
        return true;
    }
    return false;
}

void stream_finish(struct stream *stream)
{
    reply_draft_finish(&stream->draft);
    sse_finish(&stream->sse);
    buffer_finish(&stream->whole);
}
