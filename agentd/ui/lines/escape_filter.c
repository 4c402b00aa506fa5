#include "agentd/ui/lines/escape_filter.h"

#include "agentd/ui/lines/escape_rules.h"
#include "common/base/text.h"

#include <string.h>

#define STRING_TERMINATOR "\033\\"
#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

enum { BELL = 0x07, CANCEL = 0x18, SUBSTITUTE = 0x1A, ESCAPE = 0x1B, C1_TERMINATOR = 0x9C };
enum { PALETTE_LENGTH = sizeof("]Pnrrggbb") - 1 };

static bool is_printable(char byte)
{
    return byte >= ' ' && byte <= '~';
}

/*
 * From the bell to shift-in. The others include ENQ, which has the terminal type a stored text, and
 * CAN, with which a ZMODEM transfer starts.
 */
static bool is_harmless_control(char byte)
{
    return byte >= BELL && byte <= 0x0F;
}

static bool is_c1(uint32_t value)
{
    return value >= 0x80 && value <= 0x9F;
}

static void enter(struct escape_filter *filter, enum escape_state state)
{
    filter->state = state;
    buffer_truncate(&filter->sequence, 0);
    filter->sequence.limit = ESCAPE_LONGEST;
    filter->sequence.overflowed = false;
}

static void end_string(struct escape_filter *filter, const char *terminator, struct buffer *out)
{
    filter->refused |= escape_judge_string(&filter->sequence, terminator, filter->rights, out);
    enter(filter, ESCAPE_IN_TEXT);
}

static void take_control(struct escape_filter *filter, char byte, struct buffer *out)
{
    bool in_string = filter->state == ESCAPE_IN_STRING;
    if (byte == ESCAPE) {
        /* Any ESC ends a string. So what tmux or screen would pass through is judged by itself. */
        if (in_string) {
            end_string(filter, STRING_TERMINATOR, out);
        }
        enter(filter, ESCAPE_IN_SHORT);
    } else if (byte == CANCEL || byte == SUBSTITUTE) {
        enter(filter, ESCAPE_IN_TEXT);
    } else if (in_string && byte == BELL && filter->sequence.data[0] == ']') {
        end_string(filter, "\a", out);
    } else if (!in_string && is_harmless_control(byte)) {
        /* Within a sequence it acts at once, and the sequence goes on. */
        buffer_append_byte(out, byte);
    }
}

/* The Linux console's two palette strings have a fixed length, and no terminator. */
static bool is_whole_palette_string(const struct buffer *string)
{
    return (string->length == strlen("]R") && text_equal(string->data, "]R")) ||
           (string->length == PALETTE_LENGTH && text_starts_with(string->data, "]P"));
}

/* Takes a printable character that follows an ESC. */
static void extend_sequence(struct escape_filter *filter, char byte, struct buffer *out)
{
    struct buffer *sequence = &filter->sequence;
    buffer_append_byte(sequence, byte);
    if (filter->state == ESCAPE_IN_STRING) {
        if (is_whole_palette_string(sequence)) {
            end_string(filter, STRING_TERMINATOR, out);
        }
    } else if (sequence->length == 1 && strchr("[]P_^Xk", byte) != NULL) {
        filter->state = byte == '[' ? ESCAPE_IN_CONTROL : ESCAPE_IN_STRING;
    } else if (byte >= (filter->state == ESCAPE_IN_CONTROL ? '@' : '0')) {
        if (!sequence->overflowed) {
            (filter->state == ESCAPE_IN_CONTROL ? escape_judge_control
                                                : escape_judge_short)(sequence->data, out);
        }
        enter(filter, ESCAPE_IN_TEXT);
    }
}

/* Takes a whole character that is not ASCII and no control. It cancels all but a string. */
static void take_text(struct escape_filter *filter, const char *bytes, size_t length,
                      struct buffer *out)
{
    bool hides_control = false;
    for (size_t index = 0; filter->may_be_8_bit && index < length; index++) {
        hides_control |= is_c1((unsigned char)bytes[index]);
    }
    if (filter->state == ESCAPE_IN_STRING) {
        buffer_append(&filter->sequence, hides_control ? "?" : bytes, hides_control ? 1 : length);
        return;
    }
    filter->state = ESCAPE_IN_TEXT;
    buffer_append(out, bytes, length);
    if (hides_control) {
        /* This ends what such a terminal has begun, and does nothing on any other. */
        buffer_append_text(out, STRING_TERMINATOR);
    }
}

/* The bytes that are held are no character in UTF-8. In an 8-bit locale, each may be one. */
static void take_malformed(struct escape_filter *filter, struct buffer *out)
{
    for (size_t index = 0; index < filter->character_length; index++) {
        const char *byte = &filter->character[index];
        if (filter->may_be_8_bit && !is_c1((unsigned char)*byte)) {
            take_text(filter, byte, 1, out);
        } else {
            take_text(filter, REPLACEMENT_CHARACTER, strlen(REPLACEMENT_CHARACTER), out);
        }
    }
    filter->character_length = 0;
}

static void extend_character(struct escape_filter *filter, char byte, struct buffer *out)
{
    filter->character[filter->character_length++] = byte;
    unsigned char first = (unsigned char)filter->character[0];
    size_t size = 1 + (size_t)(first >= 0xC0) + (size_t)(first >= 0xE0) + (size_t)(first >= 0xF0);
    uint32_t character = 0;
    if (filter->character_length < size) {
        return;
    }
    if (text_decode_utf8(filter->character, size, &character) == 0) {
        take_malformed(filter, out);
    } else if (!is_c1(character)) {
        take_text(filter, filter->character, size, out);
    } else if (character == C1_TERMINATOR && filter->state == ESCAPE_IN_STRING) {
        end_string(filter, STRING_TERMINATOR, out);
    }
    /* Any other C1 control is dropped alone: it is mostly mangled text, and the rest must show. */
    filter->character_length = 0;
}

static void take_byte(struct escape_filter *filter, char byte, struct buffer *out)
{
    if (filter->character_length > 0 && (byte & 0xC0) != 0x80) {
        take_malformed(filter, out);
    }
    if ((byte & 0x80) != 0) {
        extend_character(filter, byte, out);
    } else if (!is_printable(byte)) {
        take_control(filter, byte, out);
    } else if (filter->state == ESCAPE_IN_TEXT) {
        buffer_append_byte(out, byte);
    } else {
        extend_sequence(filter, byte, out);
    }
}

/* Where the bytes end that cannot change the state, and so can be copied all at once. */
static const char *run_end(const struct escape_filter *filter, const char *bytes, const char *end)
{
    if (filter->character_length > 0) {
        return bytes;
    }
    if (filter->state == ESCAPE_IN_TEXT) {
        while (bytes < end && (is_printable(*bytes) || is_harmless_control(*bytes))) {
            bytes++;
        }
    } else if (filter->state == ESCAPE_IN_CONTROL ||
               (filter->state == ESCAPE_IN_STRING && filter->sequence.length >= PALETTE_LENGTH)) {
        char last = filter->state == ESCAPE_IN_CONTROL ? '?' : '~';
        while (bytes < end && *bytes >= ' ' && *bytes <= last) {
            bytes++;
        }
    }
    return bytes;
}

void escape_filter_feed(struct escape_filter *filter, const char *bytes, size_t length,
                        struct buffer *out)
{
    for (const char *end = bytes + length; bytes < end;) {
        size_t run = (size_t)(run_end(filter, bytes, end) - bytes);
        if (run == 0) {
            take_byte(filter, *bytes++, out);
        } else {
            buffer_append(filter->state == ESCAPE_IN_TEXT ? out : &filter->sequence, bytes, run);
            bytes += run;
        }
    }
}

void escape_filter_finish(struct escape_filter *filter)
{
    buffer_finish(&filter->sequence);
    filter->state = ESCAPE_IN_TEXT;
    filter->character_length = 0;
}
