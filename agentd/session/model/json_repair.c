#include "agentd/session/model/json_repair.h"

#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

enum { ESCAPE_LENGTH = 6 };

/* The value of a \uXXXX at the start of the text, or -1. */
static long escaped_unit(const char *text, size_t length)
{
    char digits[5] = {0};
    if (length < ESCAPE_LENGTH || text[0] != '\\' || text[1] != 'u') {
        return -1;
    }
    memcpy(digits, text + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

/* The length of the character or escape at the start of the text, and whether it is sound. */
static size_t next_piece(const char *text, size_t length, bool *sound)
{
    long unit = escaped_unit(text, length);
    if (unit >= 0) {
        long next = escaped_unit(text + ESCAPE_LENGTH, length - ESCAPE_LENGTH);
        bool is_pair = unit >= 0xD800 && unit < 0xDC00 && next >= 0xDC00 && next < 0xE000;
        *sound = is_pair || (unit != 0 && (unit < 0xD800 || unit >= 0xE000));
        return is_pair ? 2 * ESCAPE_LENGTH : ESCAPE_LENGTH;
    }
    if (text[0] == '\\' && length > 1 && text[1] == '\\') {
        *sound = true;
        return 2;
    }
    uint32_t character = 0;
    size_t size = text_decode_utf8(text, length, &character);
    *sound = size > 0;
    return size > 0 ? size : 1;
}

int repair_parse(const char *text, size_t length, cJSON **value, struct error *error)
{
    struct error as_given = {0};
    if (json_parse(text, length, value, &as_given) == 0) {
        return 0;
    }
    AUTO_BUFFER struct buffer repaired = {0};
    for (size_t offset = 0; offset < length;) {
        bool sound = false;
        size_t size = next_piece(text + offset, length - offset, &sound);
        if (sound) {
            buffer_append(&repaired, text + offset, size);
        } else {
            text_append_utf8(&repaired, 0xFFFD);
        }
        offset += size;
    }
    return json_parse(buffer_text(&repaired), repaired.length, value, error);
}
