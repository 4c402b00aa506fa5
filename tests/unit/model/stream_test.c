#include "agentd/session/model/stream.h"
#include "common/base/redact.h"
#include "common/base/text.h"
#include "tests/unit/model/recordings.h"
#include "tests/unit/quoted.h"

/*
 * "STOP <TEXT> ID=NAME{ARGUMENTS}... native JSON used COUNTS". "?" is a made-up id, "!" a problem.
 */
static char *describe(const struct reply *reply)
{
    static const char *const stops[] = {"finished", "cut", "paused", "refused"};
    struct buffer out = {0};
    buffer_printf(&out, "%s <%s>", stops[reply->stop], reply->text);
    for (size_t index = 0; index < reply->call_count; index++) {
        const struct reply_call *call = &reply->calls[index];
        assert_true((call->problem == NULL) == (call->arguments != NULL));
        AUTO_FREE char *arguments = call->problem == NULL ? json_print(call->arguments) : NULL;
        buffer_printf(&out, " %s=%s%s", text_starts_with(call->id, "call_") ? "?" : call->id,
                      call->name, arguments != NULL ? arguments : "!");
    }
    if (reply->native != NULL) {
        buffer_append_text(&out, " native ");
        json_write(&out, reply->native);
    }
    if (usage_total(&reply->usage) > 0) {
        buffer_printf(&out, " used %d %d %d %d", (int)reply->usage.input, (int)reply->usage.output,
                      (int)reply->usage.cache_read, (int)reply->usage.cache_write);
    }
    return buffer_steal(&out);
}

static void collect(void *shown, const char *text)
{
    buffer_append_text(shown, text);
}

/* Feeds `first` bytes, and then the rest in pieces of `step`. */
static char *replay(enum protocol protocol, const char *bytes, size_t length, size_t first,
                    size_t step)
{
    static const char *const faults[] = {"none", "passing", "overflow", "final"};
    AUTO_BUFFER struct buffer shown = {0};
    AUTO_STREAM struct stream stream;
    AUTO_REPLY struct reply reply = {0};
    stream_init(&stream, protocol, collect, &shown);
    stream_feed(&stream, bytes, first);
    for (size_t offset = first; offset < length; offset += step) {
        stream_feed(&stream, bytes + offset, length - offset < step ? length - offset : step);
    }
    if (stream_end(&stream, &reply) < 0) {
        assert_int_equal(reply.call_count, 0);
        return xasprintf("%s: %s", faults[stream.draft.fault.kind], stream.draft.fault.message);
    }
    assert_string_equal(buffer_text(&shown), reply.text);
    return describe(&reply);
}

TEST(every_recording_reads_the_same_wherever_it_is_split)
{
    for (const struct recording *each = recordings; each->name != NULL; each++) {
        AUTO_FREE char *bytes = requote(each->bytes);
        AUTO_FREE char *expected = requote(each->expected);
        size_t length = strlen(bytes);
        for (size_t split = 0; split <= length; split++) {
            AUTO_FREE char *raw = replay(each->protocol, bytes, length, split, split ? length : 1);
            AUTO_FREE char *found = requote(raw);
            if (!text_equal(found, expected)) {
                fail_msg("%s, split at %zu:\n%s\nis not\n%s", each->name, split, found, expected);
            }
        }
    }
}

TEST(a_stream_cut_anywhere_gives_all_of_its_calls_or_none)
{
    size_t refused = 0;
    for (const struct recording *each = recordings; each->name != NULL; each++) {
        AUTO_FREE char *bytes = requote(each->bytes);
        AUTO_FREE char *expected = requote(each->expected);
        for (size_t length = 0; length < strlen(bytes); length++) {
            AUTO_FREE char *found = replay(each->protocol, bytes, length, length, 1);
            bool failed = text_starts_with(found, "passing: ") ||
                          text_starts_with(found, "final: ") ||
                          text_starts_with(found, "overflow: ");
            /* Only chat's usage, which follows the reply's end, may be missing. */
            if (!failed && !(text_starts_with(expected, found) &&
                             (text_equal(expected, found) ||
                              text_starts_with(expected + strlen(found), " used ")))) {
                fail_msg("%s, cut at %zu: %s", each->name, length, found);
            }
            refused += failed;
        }
    }
    assert_true(refused > 10000);
}

/* What this checks is in `describe` and `replay`, and under the sanitisers. */
TEST(a_damaged_stream_still_gives_a_sound_reply_or_a_fault)
{
    static const char damage[] = "{}[]\",:\n\\01n";
    uint64_t seed = 1;
    for (const struct recording *each = recordings; each->name != NULL; each++) {
        for (int round = 0; round < 200; round++) {
            AUTO_FREE char *bytes = requote(each->bytes);
            size_t length = strlen(bytes);
            bytes[unit_random(&seed, (uint32_t)length)] =
                damage[unit_random(&seed, sizeof(damage))];
            AUTO_FREE char *found = replay(each->protocol, bytes, length, 0, 64);
            assert_false(text_starts_with(found, "none"));
        }
    }
}

TEST(events_and_replies_are_bounded)
{
    AUTO_FREE char *endless = xmalloc(SSE_EVENT_LIMIT + 1);
    memset(endless, 'x', SSE_EVENT_LIMIT + 1);
    AUTO_FREE char *long_line = replay(PROTOCOL_CHAT, endless, SSE_EVENT_LIMIT + 1, 0, 1 << 20);
    assert_string_equal(long_line, "final: an event is larger than 16777216 bytes");

    AUTO_BUFFER struct buffer calls = {0};
    for (int index = 0; index <= REPLY_DRAFT_MAX_PARTS; index++) {
        buffer_printf(&calls,
                      "data: {\"choices\":[{\"delta\":{\"tool_calls\":[{\"index\":%d}]}}]}\n\n",
                      index);
    }
    AUTO_FREE char *many = replay(PROTOCOL_CHAT, calls.data, calls.length, 0, 4096);
    assert_string_equal(many, "final: the reply has more than 1024 parts");
}

TEST(statuses_and_headers_decide_on_a_retry)
{
    static const struct {
        long status;
        const char *header;
        const char *body;
        enum fault_kind kind;
        int64_t wait_ms;
    } cases[] = {
        {529, "retry-after: 2", "", FAULT_PASSING, 2000},
        {429, "retry-after-ms: 12.5", "", FAULT_PASSING, 13},
        {503, "retry-after: Thu, 01 Jan 1970 00:00:09 GMT", "<html>", FAULT_PASSING, 8000},
        {408, "retry-after: soon", "", FAULT_PASSING, 0},
        {409, "retry-after: -1", "", FAULT_PASSING, 0},
        {500, "x-should-retry: false", "", FAULT_FINAL, 0},
        {400, "x-should-retry: true", "", FAULT_PASSING, 0},
        {429, "a: b", "{\"error\":{\"code\":\"insufficient_quota\"}}", FAULT_FINAL, 0},
        {402, "a: b", "", FAULT_FINAL, 0},
        {302, "location: /", "", FAULT_FINAL, 0},
        {413, "a: b", "", FAULT_OVERFLOW, 0},
        {400, "a: b", "{\"error\":{\"message\":\"prompt is too long\"}}", FAULT_OVERFLOW, 0},
        {400, "a: b", "This model's maximum context length is 9", FAULT_OVERFLOW, 0},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        AUTO_HTTP_RESPONSE struct http_response response = {.status = cases[index].status};
        AUTO_FAULT struct fault fault = {0};
        strings_add(&response.headers, cases[index].header);
        buffer_append_text(&response.body, cases[index].body);
        fault_from_response(&fault, &response, 1000);
        assert_int_equal(fault.kind, cases[index].kind);
        assert_int_equal(fault.wait_ms, cases[index].wait_ms);
    }
}

TEST(a_key_is_taken_out_of_text_in_pieces_of_any_size)
{
    static const char text[] = "sk-sk-secret, sk-secre, sk-secretsk-secret sk";
    for (size_t step = 1; step < sizeof(text); step++) {
        struct redactor redactor = {.key = "sk-secret"};
        AUTO_BUFFER struct buffer shown = {0};
        for (size_t offset = 0; offset < strlen(text); offset += step) {
            redactor_add(&redactor, text + offset, strnlen(text + offset, step), &shown);
        }
        assert_string_equal(buffer_text(&shown), "sk-[key], sk-secre, [key][key] ");
        redactor_flush(&redactor, &shown);
        assert_string_equal(buffer_text(&shown), "sk-[key], sk-secre, [key][key] sk");
    }
}
