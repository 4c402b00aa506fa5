#include "common/zon/quoted.h"

#include "common/base/text.h"

#include <string.h>

enum { LAST_CHARACTER = 0x10FFFF };

/* The length of the \u{...} escape at `text`, or 0 if it is malformed. */
static size_t decode_unicode_escape(const char *text, uint32_t *character)
{
    size_t length = 3;
    if (text[2] != '{') {
        return 0;
    }
    for (*character = 0; zon_digit_value(text[length]) < 16; length++) {
        *character = *character * 16 + zon_digit_value(text[length]);
        if (*character > LAST_CHARACTER) {
            return 0;
        }
    }
    return length > 3 && text[length] == '}' ? length + 1 : 0;
}

/* The length of the escape at `text`, or 0 if it is malformed. */
static size_t decode_escape(const char *text, uint32_t *character)
{
    static const char letters[] = "nrt\\'\"";
    static const char meanings[] = "\n\r\t\\'\"";
    const char *letter = text[1] != '\0' ? strchr(letters, text[1]) : NULL;
    if (letter != NULL) {
        *character = (uint32_t)meanings[letter - letters];
        return 2;
    }
    if (text[1] == 'x' && zon_digit_value(text[2]) < 16 && zon_digit_value(text[3]) < 16) {
        *character = zon_digit_value(text[2]) * 16 + zon_digit_value(text[3]);
        return 4;
    }
    return text[1] == 'u' ? decode_unicode_escape(text, character) : 0;
}

static int append_escape(struct zon_scanner *scanner, struct buffer *text, struct error *error)
{
    uint32_t character = 0;
    size_t length = decode_escape(scanner->at, &character);
    if (length == 0 || (character >= 0xD800 && character <= 0xDFFF)) {
        return zon_error(error, scanner->place,
                         "invalid escape. Use \\\\, \\\", \\', \\n, \\r, \\t, \\xNN or \\u{NNNN}");
    }
    if (character == 0) {
        return zon_error(error, scanner->place, "a string cannot hold a NUL");
    }
    if (scanner->at[1] == 'u') {
        text_append_utf8(text, character);
    } else {
        buffer_append_byte(text, (char)character);
    }
    zon_advance(scanner, length);
    return 0;
}

int zon_scan_string(struct zon_scanner *scanner, char **text, struct error *error)
{
    struct zon_place start = scanner->place;
    AUTO_BUFFER struct buffer contents = {0};
    zon_advance(scanner, 1);
    for (;;) {
        size_t plain = strcspn(scanner->at, "\"\\\n");
        buffer_append(&contents, scanner->at, plain);
        zon_advance(scanner, plain);
        if (*scanner->at == '"') {
            break;
        }
        if (*scanner->at != '\\') {
            return zon_error(error, start, "this string has no closing quote on its line");
        }
        if (append_escape(scanner, &contents, error) < 0) {
            return -1;
        }
    }
    zon_advance(scanner, 1);
    *text = buffer_steal(&contents);
    return 0;
}

char *zon_scan_lines(struct zon_scanner *scanner)
{
    struct buffer contents = {0};
    for (const char *separator = ""; text_starts_with(scanner->at, "\\\\"); separator = "\n") {
        size_t length = strcspn(scanner->at, "\n");
        buffer_append_text(&contents, separator);
        buffer_append(&contents, scanner->at + 2, length - 2);
        zon_advance(scanner, length);
        zon_skip_blank(scanner);
    }
    return buffer_steal(&contents);
}

int zon_scan_character(struct zon_scanner *scanner, int64_t *character, struct error *error)
{
    const char *body = scanner->at + 1;
    uint32_t decoded = 0;
    size_t length = 0;
    if (*body == '\\') {
        length = decode_escape(body, &decoded);
    } else if (*body != '\'' && *body != '\n' && *body != '\0') {
        length = text_decode_utf8(body, strnlen(body, 4), &decoded);
        if (length == 0) {
            /* Like Zig, take a lone byte that is not UTF-8 for its own value. */
            decoded = (unsigned char)*body;
            length = 1;
        }
    }
    if (length == 0 || body[length] != '\'') {
        return zon_error(error, scanner->place,
                         "single quotes hold one character. Put a string in double quotes");
    }
    zon_advance(scanner, length + 2);
    *character = decoded;
    return 0;
}
