/* An error names its place, and a file means the same with a byte order mark and CRLF. */
#include "common/base/text.h"
#include "common/zon/edit.h"
#include "common/zon/write.h"
#include "common/zon/zon.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static bool same(const struct zon_value *left, const struct zon_value *right)
{
    if (left->kind != right->kind || left->count != right->count ||
        left->place.line != right->place.line ||
        (left->name != NULL && !text_equal(left->name, right->name))) {
        return false;
    }
    for (size_t index = 0; index < left->count; index++) {
        if (!same(&left->items[index], &right->items[index])) {
            return false;
        }
    }
    if (left->kind == ZON_STRING || left->kind == ZON_ENUM) {
        return text_equal(left->text, right->text);
    }
    return left->kind != ZON_INTEGER || left->integer == right->integer;
}

static void try_writing(const char *bytes, size_t length)
{
    AUTO_FREE char *text = xstrndup(bytes, length);
    AUTO_BUFFER struct buffer written = {0};
    AUTO_ZON struct zon_value value = {0};
    zon_append_string(&written, text);
    REQUIRE(zon_parse("written", written.data, written.length, &value, IGNORED) == 0);
    REQUIRE(value.kind == ZON_STRING && text_equal(value.text, text));
}

/* Whatever the file holds, an edit only inserts. */
static void try_editing(const char *bytes, size_t length)
{
    AUTO_BUFFER struct buffer saved = {0};
    buffer_append(&saved, bytes, length);
    zon_add_item("input", &saved, (const char *const[]){"policy", "rules", NULL}, "1,", IGNORED);
    REQUIRE(saved.length >= length);
    size_t kept = 0;
    while (kept < length && saved.data[kept] == bytes[kept]) {
        kept++;
    }
    REQUIRE(memcmp(bytes + kept, buffer_text(&saved) + saved.length - (length - kept),
                   length - kept) == 0);
}

void fuzz_one(const char *bytes, size_t length)
{
    try_writing(bytes, length);
    try_editing(bytes, length);
    struct error error = {0};
    AUTO_ZON struct zon_value value = {0};
    if (zon_parse("input", bytes, length, &value, &error) < 0) {
        REQUIRE(text_starts_with(error.message, "input:"));
        return;
    }
    if ((unsigned char)bytes[0] > 0x7F || memchr(bytes, '\r', length) != NULL) {
        return;
    }
    AUTO_BUFFER struct buffer saved = {0};
    buffer_append_text(&saved, "\xEF\xBB\xBF");
    for (size_t index = 0; index < length; index++) {
        buffer_append_text(&saved, bytes[index] == '\n' ? "\r" : "");
        buffer_append_byte(&saved, bytes[index]);
    }
    buffer_append_text(&saved, "\r\n\r\n");
    AUTO_ZON struct zon_value again = {0};
    REQUIRE(zon_parse("input", saved.data, saved.length, &again, &error) == 0);
    REQUIRE(same(&value, &again));
}
