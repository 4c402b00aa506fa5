#include "common/base/buffer.h"
#include "common/zon/read.h"
#include "tests/unit/unit.h"

#include <math.h>

static int parse(const char *text, struct zon_value *value, struct error *error)
{
    return zon_parse("f", text, strlen(text), value, error);
}

TEST(numbers_have_their_values)
{
    static const struct {
        const char *text;
        enum zon_kind kind;
        double value;
    } cases[] = {
        {"1_000", ZON_INTEGER, 1000},
        {"- 7", ZON_INTEGER, -7},
        {"0xFe", ZON_INTEGER, 254},
        {"0o17", ZON_INTEGER, 15},
        {"0b101", ZON_INTEGER, 5},
        {"'\\n'", ZON_INTEGER, 10},
        {"'\u00e9'", ZON_INTEGER, 0xE9},
        {"2.5", ZON_FLOAT, 2.5},
        {"-1_0.5e+1", ZON_FLOAT, -105},
        {"0x1.8p1", ZON_FLOAT, 3},
        {"0x1_0000_0000_0000_0000", ZON_FLOAT, 0x1p64},
        {"-inf", ZON_FLOAT, -INFINITY},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        struct error error;
        AUTO_ZON struct zon_value value = {0};
        assert_ok(parse(cases[index].text, &value, &error));
        assert_int_equal(value.kind, cases[index].kind);
        assert_true((value.kind == ZON_FLOAT ? value.real : (double)value.integer) ==
                    cases[index].value);
    }
}

TEST(strings_and_names_have_their_text)
{
    static const char *const cases[][2] = {
        {"\"a\\t\\\"\\\\\\x41\\u{e9}\\xff\"", "a\t\"\\A\u00e9\xff"},
        {"\"// no comment\"", "// no comment"},
        {"\\\\one \\n\r\n  // between\r\n  \\\\two\r\n", "one \\n\ntwo"},
        {".@\"a.b\"", "a.b"},
        {"\xEF\xBB\xBF .plain // end", "plain"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        struct error error;
        AUTO_ZON struct zon_value value = {0};
        assert_ok(parse(cases[index][0], &value, &error));
        assert_string_equal(value.text, cases[index][1]);
    }
}

TEST(errors_give_the_place_and_the_cause)
{
    static const char *const cases[][2] = {
        {"// nothing\n", "f:2:1: the file holds no value"},
        {".{ .a = 1\n .b = 2 }", "f:2:2: expected ',' or '}'"},
        {".{ .a = 1,\n .@\"a\" = 2 }", "f:2:2: repeated field .a, first given on line 1"},
        {".{\n.a = .{ 1,", "f:2:11: the file ends before the '}' that closes line 2"},
        {".{ \"\u00e9\", \"a\\x00\" }", "f:1:11: a string cannot hold a NUL"},
        {"\"\\u{0}\"", "cannot hold a NUL"},
        {"\"\\u{dc00}\"", "invalid escape"},
        {"\"a\nb\"", "f:1:1: this string has no closing quote"},
        {"{ \"a\": 1 }", "opens with .{"},
        {".{ .a = ture }", "Did you mean true?"},
        {".{ .a = allow }", "Did you mean .allow or \"allow\"?"},
        {".{ .a = 4GiB }", "f:1:9: malformed number"},
        {"0644", "cannot start with 0"},
        {"\u201cx\u201d", "straight quotes"},
        {"'abc'", "double quotes"},
        {".{} .{}", "f:1:5: expected the end of the file"},
    };
    struct error error;
    struct zon_value value;
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        assert_fails(parse(cases[index][0], &value, &error), cases[index][1]);
    }
    assert_fails(zon_parse("f", ".{}\0.{", 6, &value, &error), "f:1:4: the file holds a NUL");
}

static int parse_nested(size_t depth, size_t size, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_ZON struct zon_value value = {0};
    for (size_t index = 0; index < 2 * depth; index++) {
        buffer_append_text(&text, index < depth ? ".{" : "}");
    }
    buffer_printf(&text, "%*s", (int)(size - text.length), "");
    return parse(text.data, &value, error);
}

TEST(limits_are_exact)
{
    struct error error;
    assert_ok(parse_nested(ZON_MAX_DEPTH, ZON_MAX_BYTES, &error));
    assert_fails(parse_nested(ZON_MAX_DEPTH + 1, 1000, &error), "f:1:129: nested more than 64");
    assert_fails(parse_nested(1, ZON_MAX_BYTES + 1, &error), "1 MiB");
}

TEST(damaged_text_parses_or_gives_a_place)
{
    static const char sample[] = ".{ .a = .{ 1, -0x1.8p3, '\\u{41}', \"x\\x41\" }, // c\n"
                                 ".@\"b\" = \\\\line\n, .c = .{ .d = null, .e = .f } }";
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char text[sizeof(sample)];
        memcpy(text, sample, sizeof(sample));
        text[unit_random(&seed, sizeof(sample))] = (char)unit_random(&seed, 256);
        text[unit_random(&seed, sizeof(sample))] = sample[unit_random(&seed, sizeof(sample))];
        size_t length = round % 2 == 0 ? sizeof(sample) - 1 : unit_random(&seed, sizeof(sample));
        struct error error;
        AUTO_ZON struct zon_value value = {0};
        if (zon_parse("f", text, length, &value, &error) < 0) {
            assert_memory_equal(error.message, "f:", 2);
            assert_in_range(error.message[2], '1', '9');
        }
    }
}
