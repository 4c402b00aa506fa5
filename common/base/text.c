#include "common/base/text.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

bool text_equal(const char *left, const char *right)
{
    return left != NULL && right != NULL && strcmp(left, right) == 0;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_is_among(const char *text, const char *const *words, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        if (text_equal(text, words[index])) {
            return true;
        }
    }
    return false;
}

bool text_is_visible_ascii(const char *text)
{
    while (*text > ' ' && *text <= '~') {
        text++;
    }
    return *text == '\0';
}

char *text_lower(char *text)
{
    for (char *letter = text; *letter != '\0'; letter++) {
        *letter = (char)(*letter >= 'A' && *letter <= 'Z' ? *letter | 0x20 : *letter);
    }
    return text;
}

bool text_copy(char *target, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    bool whole = text[length] == '\0';
    memmove(target, text, length);
    target[length] = '\0';
    return whole;
}

void text_replace(char **text, const char *value)
{
    char *copy = value != NULL ? xstrdup(value) : NULL;
    free(*text);
    *text = copy;
}

char *text_trim(char *text)
{
    static const char space[] = " \t\r\n\v\f";
    const char *start = text + strspn(text, space);
    size_t length = strlen(start);
    while (length > 0 && strchr(space, start[length - 1]) != NULL) {
        length--;
    }
    memmove(text, start, length);
    text[length] = '\0';
    return text;
}

bool text_parse_unsigned(const char *text, uint64_t maximum, uint64_t *value)
{
    uint64_t total = 0;
    if (*text == '\0') {
        return false;
    }
    for (; *text != '\0'; text++) {
        if (*text < '0' || *text > '9' || __builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, *text - '0', &total) || total > maximum) {
            return false;
        }
    }
    *value = total;
    return true;
}

const char *text_take_decimal(const char *text, double *number)
{
    size_t whole = strspn(text, "0123456789");
    size_t fraction = whole > 0 && text[whole] == '.' ? strspn(text + whole + 1, "0123456789") : 0;
    const char *end = text + whole + (fraction > 0 ? fraction + 1 : 0);
    double scale = 1;
    *number = 0;
    for (const char *digit = text; digit < end; digit++) {
        *number = *digit == '.' ? *number : *number * 10 + (*digit - '0');
        scale *= digit > text + whole ? 10 : 1;
    }
    *number /= scale;
    return end;
}

bool text_parse_size(const char *text, uint64_t maximum, uint64_t *bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double number = 0;
    const char *unit = text_take_decimal(text, &number);
    for (unsigned power = 0; unit != text && power < ARRAY_LENGTH(units); power++) {
        double size = number * (double)(UINT64_C(1) << (10 * power));
        if (text_equal(unit + strspn(unit, " "), units[power]) && size < 0x1p63 &&
            (uint64_t)size <= maximum) {
            *bytes = (uint64_t)size;
            return true;
        }
    }
    return text_parse_unsigned(text, maximum, bytes);
}

static bool is_surrogate(uint32_t character)
{
    return character >= 0xD800 && character <= 0xDFFF;
}

size_t text_decode_utf8(const char *text, size_t length, uint32_t *character)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (length == 0) {
        return 0;
    }
    if (bytes[0] < 0x80) {
        *character = bytes[0];
        return 1;
    }
    size_t size = 2 + (size_t)(bytes[0] >= 0xE0) + (size_t)(bytes[0] >= 0xF0);
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4 || size > length) {
        return 0;
    }
    uint32_t value = bytes[0] & (0x7FU >> size);
    for (size_t index = 1; index < size; index++) {
        if ((bytes[index] & 0xC0) != 0x80) {
            return 0;
        }
        value = value << 6 | (bytes[index] & 0x3FU);
    }
    if (value < smallest[size] || value > 0x10FFFF || is_surrogate(value)) {
        return 0;
    }
    *character = value;
    return size;
}

void text_append_utf8(struct buffer *out, uint32_t character)
{
    static const unsigned char lead[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t size = 1 + (size_t)(character >= 0x80) + (size_t)(character >= 0x800) +
                  (size_t)(character >= 0x10000);
    unsigned char bytes[4];
    for (size_t index = size - 1; index > 0; index--) {
        bytes[index] = (unsigned char)(0x80 | (character & 0x3F));
        character >>= 6;
    }
    bytes[0] = (unsigned char)(lead[size] | character);
    buffer_append(out, bytes, size);
}

bool text_is_utf8(const char *text, size_t length)
{
    uint32_t character = 0;
    for (size_t offset = 0; offset < length;) {
        size_t size = text_decode_utf8(text + offset, length - offset, &character);
        if (size == 0) {
            return false;
        }
        offset += size;
    }
    return true;
}

void text_position(const char *text, size_t offset, size_t *line, size_t *column)
{
    *line = 1;
    *column = 1;
    for (size_t index = 0; index < offset; index++) {
        if (text[index] == '\n') {
            ++*line;
            *column = 1;
        } else if ((text[index] & 0xC0) != 0x80) {
            ++*column;
        }
    }
}

static int convert_utf16(struct buffer *text, struct error *error)
{
    size_t room = 2 * text->length;
    size_t left = text->length;
    AUTO_FREE char *converted = xmalloc(room);
    char *from = text->data;
    char *to = converted;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) {
        return error_errno(error, "cannot read UTF-16; save the file as UTF-8");
    }
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    if (left > 0) {
        return error_set(error, "malformed UTF-16 at byte %zu; save the file as UTF-8",
                         text->length - left);
    }
    size_t limit = text->limit;
    buffer_finish(text);
    text->limit = 0;
    buffer_append(text, converted, (size_t)(to - converted));
    text->limit = limit;
    explicit_bzero(converted, (size_t)(to - converted));
    return 0;
}

int text_normalise_saved(struct buffer *text, struct error *error)
{
    const char *start = buffer_text(text);
    if ((text_starts_with(start, "\xFE\xFF") || text_starts_with(start, "\xFF\xFE")) &&
        convert_utf16(text, error) < 0) {
        return -1;
    }
    while (text_starts_with(buffer_text(text), "\xEF\xBB\xBF")) {
        buffer_consume(text, 3);
    }
    size_t kept = 0;
    for (size_t index = 0; index < text->length; index++) {
        if (text->data[index] != '\r') {
            text->data[kept++] = text->data[index];
        } else if (text->data[index + 1] != '\n') {
            text->data[kept++] = '\n';
        }
    }
    buffer_truncate(text, kept);
    return 0;
}

static bool is_hidden(uint32_t character)
{
    static const uint32_t ranges[][2] = {
        {0x0080, 0x009F}, {0x00AD, 0x00AD}, {0x061C, 0x061C}, {0x200B, 0x200F},
        {0x2028, 0x202E}, {0x2060, 0x206F}, {0xFEFF, 0xFEFF}, {0xE0000, 0xE007F},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(ranges); index++) {
        if (character >= ranges[index][0] && character <= ranges[index][1]) {
            return true;
        }
    }
    return false;
}

void text_append_safe(struct buffer *out, const char *text, size_t length, enum text_layout layout)
{
    for (size_t offset = 0; offset < length;) {
        uint32_t character = 0;
        size_t size = text_decode_utf8(text + offset, length - offset, &character);
        bool is_layout = character == '\n' || character == '\t';
        if (is_layout && layout == TEXT_ONE_LINE) {
            buffer_append_text(out, character == '\n' ? "\\n" : "\\t");
        } else if (!is_layout && (character < ' ' || character == 0x7F)) {
            buffer_printf(out, "\\x%02x", (unsigned char)text[offset]);
        } else if (is_hidden(character)) {
            buffer_printf(out, "\\u{%x}", character);
        } else {
            buffer_append(out, text + offset, size);
        }
        offset += size > 0 ? size : 1;
    }
}

char *text_safe(const char *text)
{
    struct buffer safe = {0};
    text_append_safe(&safe, text, strlen(text), TEXT_ONE_LINE);
    return buffer_steal(&safe);
}

enum { LONGEST_WORD = 63 };

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* Insertions, deletions, changes and swaps of neighbours each count one. */
static size_t edit_distance(const char *left, const char *right)
{
    size_t rows = strnlen(left, LONGEST_WORD);
    size_t columns = strnlen(right, LONGEST_WORD);
    unsigned char cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t row = 0; row <= rows; row++) {
        for (size_t column = 0; column <= columns; column++) {
            size_t best = row + column;
            if (row > 0 && column > 0) {
                best = cost[row - 1][column - 1] + (size_t)(left[row - 1] != right[column - 1]);
                best = smaller(best, 1 + smaller(cost[row - 1][column], cost[row][column - 1]));
            }
            if (row > 1 && column > 1 && left[row - 1] == right[column - 2] &&
                left[row - 2] == right[column - 1]) {
                best = smaller(best, 1U + cost[row - 2][column - 2]);
            }
            cost[row][column] = (unsigned char)best;
        }
    }
    return cost[rows][columns];
}

const char *text_suggest(const char *word, const char *const *choices)
{
    const char *best = NULL;
    size_t best_distance = smaller(3, 1 + strlen(word) / 4) + 1;
    for (; *choices != NULL; choices++) {
        size_t distance = strcasecmp(word, *choices) == 0 ? 0 : edit_distance(word, *choices);
        if (distance < best_distance) {
            best = *choices;
            best_distance = distance;
        }
    }
    return best;
}
