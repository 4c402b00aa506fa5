#include "common/zon/scanner.h"

#include "common/base/text.h"

#include <string.h>

void zon_advance(struct zon_scanner *scanner, size_t bytes)
{
    for (; bytes > 0; bytes--, scanner->at++) {
        if (*scanner->at == '\n') {
            scanner->place.line++;
            scanner->place.column = 1;
        } else if ((*scanner->at & 0xC0) != 0x80) {
            scanner->place.column++;
        }
    }
}

void zon_skip_blank(struct zon_scanner *scanner)
{
    for (;;) {
        zon_advance(scanner, strspn(scanner->at, " \t\n"));
        if (!text_starts_with(scanner->at, "//")) {
            return;
        }
        zon_advance(scanner, strcspn(scanner->at, "\n"));
    }
}

static bool is_word_byte(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9') || byte == '_';
}

size_t zon_word_length(const char *text)
{
    size_t length = 0;
    while (is_word_byte(text[length])) {
        length++;
    }
    return length;
}

unsigned zon_digit_value(char byte)
{
    if (byte >= '0' && byte <= '9') {
        return (unsigned)(byte - '0');
    }
    char lower = (char)(byte | 0x20);
    return lower >= 'a' && lower <= 'f' ? (unsigned)(lower - 'a') + 10 : 16;
}

/* Advice for what people carry over from JSON, C, shells and word processors. */
static const char *advice_for(const char *text)
{
    static const char *const habits[][2] = {
        {"{", "A struct or a list opens with .{"},
        {"[", "A list is written .{ a, b }"},
        {":", "A field is written .name = value"},
        {";", "Items are separated by commas, and nothing follows the last brace"},
        {"#", "A comment starts with //"},
        {"/*", "A comment starts with // and runs to the end of the line"},
        {"\u201c", "Use straight quotes"},
        {"\u201d", "Use straight quotes"},
        {"\u00a0", "That is a no-break space: use a plain one"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(habits); index++) {
        if (text_starts_with(text, habits[index][0])) {
            return habits[index][1];
        }
    }
    return NULL;
}

static char *describe_next(const char *text)
{
    enum { LONGEST_QUOTE = 40 };
    size_t word = zon_word_length(text);
    uint32_t character = 0;
    if (*text == '\0') {
        return xstrdup("the end of the file");
    }
    if (word > 0) {
        return xasprintf("'%.*s'", word < LONGEST_QUOTE ? (int)word : LONGEST_QUOTE, text);
    }
    if (text_decode_utf8(text, strnlen(text, 4), &character) == 0) {
        return xasprintf("the byte 0x%02x", (unsigned char)*text);
    }
    return character > ' ' && character < 0x7F ? xasprintf("'%c'", *text)
                                               : xasprintf("U+%04X", character);
}

int zon_unexpected(const struct zon_scanner *scanner, const char *wanted, struct error *error)
{
    AUTO_FREE char *found = describe_next(scanner->at);
    const char *advice = advice_for(scanner->at);
    zon_error(error, scanner->place, "expected %s, found %s", wanted, found);
    return advice != NULL ? error_advise(error, "%s", advice) : -1;
}
