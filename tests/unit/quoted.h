/* Tests write JSON with single quotes, which C strings hold without escapes. */
#pragma once

#include "common/base/json.h"
#include "tests/unit/unit.h"

static inline char *requote(const char *text)
{
    char *copy = xstrdup(text);
    for (char *letter = copy; *letter != '\0'; letter++) {
        *letter = *letter == '\'' ? '"' : *letter;
    }
    return copy;
}

static inline cJSON *quoted_json(const char *text)
{
    AUTO_FREE char *plain = requote(text);
    struct error error = {0};
    cJSON *value = NULL;
    assert_ok(json_parse(plain, strlen(plain), &value, &error));
    return value;
}

static inline void assert_json(const cJSON *value, const char *expected)
{
    AUTO_FREE char *printed = json_print(value);
    AUTO_FREE char *plain = requote(expected);
    assert_string_equal(printed, plain);
}
