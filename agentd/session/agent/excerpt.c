#include "agentd/session/agent/excerpt.h"

#include "common/base/text.h"

#include <inttypes.h>
#include <string.h>

enum { REPLACEMENT_CHARACTER = 0xFFFD, ODD_BYTES_TOLERATED = 16 };

/* A failure usually shows at the end, so that gets two thirds of the room. */
static size_t tail_room(const struct excerpt *excerpt)
{
    return excerpt->limit - excerpt->limit / 3;
}

static void trim_tail(struct excerpt *excerpt)
{
    if (excerpt->tail.length > tail_room(excerpt)) {
        buffer_consume(&excerpt->tail, excerpt->tail.length - tail_room(excerpt));
    }
}

void excerpt_add(struct excerpt *excerpt, const char *bytes, size_t length)
{
    size_t room = excerpt->limit / 3 - excerpt->head.length;
    size_t for_head = length < room ? length : room;
    excerpt->total += length;
    buffer_append(&excerpt->head, bytes, for_head);
    buffer_append(&excerpt->tail, bytes + for_head, length - for_head);
    if (excerpt->tail.length > 2 * tail_room(excerpt)) {
        trim_tail(excerpt);
    }
}

/* Returns how many bytes were not text. */
static size_t append_as_text(struct buffer *out, const struct buffer *bytes)
{
    size_t odd = 0;
    for (size_t offset = 0; offset < bytes->length;) {
        uint32_t character = 0;
        size_t size = text_decode_utf8(bytes->data + offset, bytes->length - offset, &character);
        if (size == 0 || character == 0) {
            text_append_utf8(out, REPLACEMENT_CHARACTER);
            odd++;
            offset++;
        } else {
            buffer_append(out, bytes->data + offset, size);
            offset += size;
        }
    }
    return odd;
}

void excerpt_take(struct excerpt *excerpt, struct buffer *out)
{
    trim_tail(excerpt);
    size_t start = out->length;
    size_t kept = excerpt->head.length + excerpt->tail.length;
    if (excerpt->total > kept) {
        buffer_printf(&excerpt->head, "\n[%" PRIu64 " bytes cut from the middle]\n",
                      excerpt->total - kept);
    }
    buffer_append(&excerpt->head, buffer_text(&excerpt->tail), excerpt->tail.length);
    size_t odd = append_as_text(out, &excerpt->head);
    if (odd > ODD_BYTES_TOLERATED && odd > kept / 4) {
        buffer_truncate(out, start);
        buffer_printf(out, "[%" PRIu64 " bytes of binary output, not shown]\n", excerpt->total);
    }
    excerpt_finish(excerpt);
}

void excerpt_of(const char *text, size_t limit, struct buffer *out)
{
    struct excerpt excerpt = {.limit = limit};
    excerpt_add(&excerpt, text, strlen(text));
    excerpt_take(&excerpt, out);
}

void excerpt_finish(struct excerpt *excerpt)
{
    buffer_finish(&excerpt->head);
    buffer_finish(&excerpt->tail);
    excerpt->total = 0;
}
