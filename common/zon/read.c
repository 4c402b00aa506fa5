#include "common/zon/read.h"

#include "common/base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static int mismatch(const struct zon_value *value, const char *wanted, struct error *error)
{
    static const char *const kinds[] = {
        [ZON_NULL] = "null",       [ZON_BOOLEAN] = "a boolean", [ZON_INTEGER] = "a number",
        [ZON_FLOAT] = "a number",  [ZON_STRING] = "a string",   [ZON_ENUM] = "a .name",
        [ZON_STRUCT] = "a struct", [ZON_LIST] = "a list",
    };
    if (value->name == NULL) {
        return zon_error(error, value->place, "expected %s, found %s", wanted, kinds[value->kind]);
    }
    return zon_error(error, value->place, ".%s must be %s, not %s", value->name, wanted,
                     kinds[value->kind]);
}

static bool find_choice(const char *const *choices, const char *word, unsigned *found)
{
    for (unsigned index = 0; choices[index] != NULL; index++) {
        if (strcmp(choices[index], word) == 0) {
            *found = index;
            return true;
        }
    }
    return false;
}

/* Adds the near miss of `word` to the error, or else every choice. */
static int advise_choices(const char *word, enum zon_kind kind, const char *const *choices,
                          struct error *error)
{
    const char *opening = kind == ZON_STRING ? "\"" : ".";
    const char *closing = kind == ZON_STRING ? "\"" : "";
    const char *near = text_suggest(word, choices);
    if (near != NULL) {
        return error_advise(error, "Did you mean %s%s%s?", opening, near, closing);
    }
    AUTO_STRINGS struct strings spelt = {0};
    for (; *choices != NULL; choices++) {
        strings_addf(&spelt, "%s%s%s", opening, *choices, closing);
    }
    AUTO_FREE char *joined = strings_join(&spelt, ", ");
    return error_advise(error, "Use one of %s", joined);
}

const struct zon_value *zon_field(const struct zon_value *value, const char *name)
{
    for (size_t index = 0; index < zon_count(value); index++) {
        const struct zon_value *field = &value->items[index];
        if (text_equal(field->name, name)) {
            return field->kind != ZON_NULL ? field : NULL;
        }
    }
    return NULL;
}

size_t zon_count(const struct zon_value *value)
{
    return value != NULL ? value->count : 0;
}

int zon_check_struct(const struct zon_value *value, const char *const *fields, size_t required,
                     struct error *error)
{
    if (value == NULL) {
        return 0;
    }
    if (value->kind != ZON_STRUCT && (value->kind != ZON_LIST || value->count > 0)) {
        AUTO_FREE char *wanted = xasprintf("a struct such as .{ .%s = ... }", fields[0]);
        return mismatch(value, wanted, error);
    }
    for (size_t index = 0; index < value->count; index++) {
        const struct zon_value *field = &value->items[index];
        unsigned found = 0;
        if (!find_choice(fields, field->name, &found)) {
            zon_error(error, field->name_place, "unknown field .%.80s", field->name);
            return advise_choices(field->name, ZON_ENUM, fields, error);
        }
    }
    for (size_t index = 0; index < required; index++) {
        if (zon_field(value, fields[index]) == NULL) {
            return zon_error(error, value->place, "missing field .%s", fields[index]);
        }
    }
    return 0;
}

int zon_check_list(const struct zon_value *value, struct error *error)
{
    if (value != NULL && value->kind != ZON_LIST) {
        return mismatch(value, "a list such as .{ a, b }", error);
    }
    if (zon_count(value) > ZON_MAX_ITEMS) {
        return zon_error(error, value->items[ZON_MAX_ITEMS].place,
                         "too many %s: the limit is 4,096",
                         value->name != NULL ? value->name : "items");
    }
    return 0;
}

int zon_check_string(const struct zon_value *value, struct error *error)
{
    if (value != NULL && value->kind != ZON_STRING) {
        return mismatch(value, "a string in double quotes", error);
    }
    if (value != NULL && strlen(value->text) > ZON_MAX_TEXT) {
        return zon_error(error, value->place, "this string is longer than the limit of 64 KiB");
    }
    return 0;
}

int zon_read_text(const struct zon_value *value, char **text, struct error *error)
{
    if (value == NULL) {
        return 0;
    }
    if (zon_check_string(value, error) < 0) {
        return -1;
    }
    if (!text_is_utf8(value->text, strlen(value->text))) {
        return zon_error(error, value->place, "this string is not UTF-8. Save the file as UTF-8");
    }
    *text = xstrdup(value->text);
    return 0;
}

int zon_read_name(const struct zon_value *value, char **name, struct error *error)
{
    if (value != NULL && value->kind == ZON_STRING && value->text[0] == '\0') {
        return zon_error(error, value->place, "this string cannot be empty");
    }
    return zon_read_text(value, name, error);
}

int zon_read_strings(const struct zon_value *value, struct strings *list, struct error *error)
{
    if (zon_check_list(value, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < zon_count(value); index++) {
        AUTO_FREE char *text = NULL;
        if (zon_read_text(&value->items[index], &text, error) < 0) {
            return -1;
        }
        strings_add(list, text);
    }
    return 0;
}

int zon_read_choice(const struct zon_value *value, enum zon_kind kind, const char *const *choices,
                    unsigned *index, struct error *error)
{
    if (value == NULL || (value->kind == kind && find_choice(choices, value->text, index))) {
        return 0;
    }
    bool has_text = value->kind == ZON_STRING || value->kind == ZON_ENUM;
    if (value->kind != kind) {
        mismatch(value, kind == ZON_STRING ? "a string" : "a name after a dot", error);
    } else {
        zon_error(error, value->place, "unknown %s '%.80s'",
                  value->name != NULL ? value->name : "value", value->text);
    }
    return advise_choices(has_text ? value->text : "", kind, choices, error);
}

static const char *subject_of(const struct zon_value *value)
{
    return value->name != NULL ? value->name : "item";
}

int zon_read_integer(const struct zon_value *value, int64_t minimum, int64_t maximum,
                     int64_t *integer, struct error *error)
{
    if (value == NULL) {
        return 0;
    }
    if (value->kind != ZON_INTEGER || value->integer < minimum || value->integer > maximum) {
        return zon_error(error, value->place,
                         ".%s must be a whole number from %" PRId64 " to %" PRId64,
                         subject_of(value), minimum, maximum);
    }
    *integer = value->integer;
    return 0;
}

int zon_read_quantity(const struct zon_value *value, double *quantity, struct error *error)
{
    if (value == NULL) {
        return 0;
    }
    if (value->kind != ZON_INTEGER && value->kind != ZON_FLOAT) {
        return mismatch(value, "a number", error);
    }
    double number = value->kind == ZON_INTEGER ? (double)value->integer : value->real;
    if (!isfinite(number) || number < 0) {
        return zon_error(error, value->place, ".%s must be finite, and not negative",
                         subject_of(value));
    }
    *quantity = number;
    return 0;
}
