#include "common/zon/zon.h"

#include "common/base/text.h"
#include "common/zon/number.h"
#include "common/zon/quoted.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The parsing functions leave a value safe to finish when they fail. */
static int parse_value(struct zon_scanner *scanner, unsigned depth, struct zon_value *value,
                       struct error *error);

static bool is_digit(char byte)
{
    return zon_digit_value(byte) < 10;
}

/* Moves past `mark` and any blanks after it, if it is next. */
static bool accept_mark(struct zon_scanner *scanner, char mark)
{
    if (*scanner->at != mark) {
        return false;
    }
    zon_advance(scanner, 1);
    zon_skip_blank(scanner);
    return true;
}

/* What follows a dot: a plain name, or @"any text". */
static int parse_name(struct zon_scanner *scanner, char **name, struct error *error)
{
    if (text_starts_with(scanner->at, "@\"")) {
        zon_advance(scanner, 1);
        return zon_scan_string(scanner, name, error);
    }
    size_t length = zon_word_length(scanner->at);
    if (length == 0 || is_digit(*scanner->at)) {
        return zon_unexpected(scanner, "a name or '{' after the dot", error);
    }
    *name = xstrndup(scanner->at, length);
    zon_advance(scanner, length);
    return 0;
}

/* Whether ".name =" comes next. */
static bool is_at_field(struct zon_scanner ahead)
{
    AUTO_FREE char *name = NULL;
    struct error ignored;
    if (!accept_mark(&ahead, '.') || *ahead.at == '{' || parse_name(&ahead, &name, &ignored) < 0) {
        return false;
    }
    zon_skip_blank(&ahead);
    return *ahead.at == '=';
}

static int parse_field_name(struct zon_scanner *scanner, struct zon_value *field,
                            struct error *error)
{
    field->name_place = scanner->place;
    if (!accept_mark(scanner, '.')) {
        return zon_unexpected(scanner, "a field such as .name = value", error);
    }
    if (*scanner->at == '{') {
        return zon_error(error, field->name_place,
                         "expected a field such as .name = value. Is a '}' missing above?");
    }
    if (parse_name(scanner, &field->name, error) < 0) {
        return -1;
    }
    zon_skip_blank(scanner);
    return accept_mark(scanner, '=') ? 0 : zon_unexpected(scanner, "'='", error);
}

static int compare_fields(const void *left, const void *right)
{
    const struct zon_value *first = *(const struct zon_value *const *)left;
    const struct zon_value *second = *(const struct zon_value *const *)right;
    int order = strcmp(first->name, second->name);
    return order != 0 ? order : (first > second) - (first < second);
}

/* Sorts, so that a struct of very many fields is not quadratic. */
static int check_no_repeats(const struct zon_value *value, struct error *error)
{
    AUTO_FREE const struct zon_value **fields = xcalloc(value->count, sizeof(struct zon_value *));
    for (size_t index = 0; index < value->count; index++) {
        fields[index] = &value->items[index];
    }
    qsort(fields, value->count, sizeof(struct zon_value *), compare_fields);
    for (size_t index = 1; index < value->count; index++) {
        if (strcmp(fields[index - 1]->name, fields[index]->name) == 0) {
            return zon_error(error, fields[index]->name_place,
                             "repeated field .%.80s, first given on line %u", fields[index]->name,
                             fields[index - 1]->name_place.line);
        }
    }
    return 0;
}

static int parse_item(struct zon_scanner *scanner, unsigned depth, struct zon_value *container,
                      struct error *error)
{
    if (*scanner->at == '\0') {
        return zon_error(error, scanner->place, "the file ends before the '}' that closes line %u",
                         container->place.line);
    }
    struct zon_value *item = ARRAY_PUSH(container->items, container->count);
    if (container->kind == ZON_LIST && is_at_field(*scanner)) {
        return zon_error(error, scanner->place,
                         "a field cannot follow the items of a list. Is a '}' missing above?");
    }
    if ((container->kind == ZON_STRUCT && parse_field_name(scanner, item, error) < 0) ||
        parse_value(scanner, depth, item, error) < 0) {
        return -1;
    }
    zon_skip_blank(scanner);
    if (!accept_mark(scanner, ',') && *scanner->at != '}' && *scanner->at != '\0') {
        return zon_unexpected(scanner, "',' or '}'", error);
    }
    return 0;
}

/* What follows ".{". */
static int parse_container(struct zon_scanner *scanner, unsigned depth, struct zon_value *value,
                           struct error *error)
{
    if (depth > ZON_MAX_DEPTH) {
        return zon_error(error, value->place, "nested more than %d deep", ZON_MAX_DEPTH);
    }
    value->kind = is_at_field(*scanner) ? ZON_STRUCT : ZON_LIST;
    while (!accept_mark(scanner, '}')) {
        if (parse_item(scanner, depth, value, error) < 0) {
            return -1;
        }
    }
    return value->kind == ZON_STRUCT ? check_no_repeats(value, error) : 0;
}

static int parse_word(struct zon_scanner *scanner, struct zon_value *value, struct error *error)
{
    static const char *const words[] = {"true", "false", "null", "inf", "nan", NULL};
    AUTO_FREE char *word = xstrndup(scanner->at, zon_word_length(scanner->at));
    if (text_equal(word, "true") || text_equal(word, "false")) {
        value->kind = ZON_BOOLEAN;
        value->boolean = text_equal(word, "true");
    } else if (text_equal(word, "inf") || text_equal(word, "nan")) {
        value->kind = ZON_FLOAT;
        value->real = text_equal(word, "inf") ? INFINITY : NAN;
    } else if (!text_equal(word, "null")) {
        const char *near = text_suggest(word, words);
        zon_unexpected(scanner, "a value", error);
        if (word[0] == '\0') {
            return -1;
        }
        return near != NULL ? error_advise(error, "Did you mean %s?", near)
                            : error_advise(error, "Did you mean .%.40s or \"%.40s\"?", word, word);
    }
    zon_advance(scanner, strlen(word));
    return 0;
}

/* What follows "-". */
static int parse_negative(struct zon_scanner *scanner, struct zon_value *value, struct error *error)
{
    if (zon_word_length(scanner->at) == 3 && text_starts_with(scanner->at, "inf")) {
        value->kind = ZON_FLOAT;
        value->real = -INFINITY;
        zon_advance(scanner, 3);
        return 0;
    }
    if (!is_digit(*scanner->at)) {
        return zon_unexpected(scanner, "a number after '-'", error);
    }
    if (zon_scan_number(scanner, value, error) < 0) {
        return -1;
    }
    if (value->kind == ZON_INTEGER) {
        value->integer = -value->integer;
    } else {
        value->real = -value->real;
    }
    return 0;
}

static int parse_value(struct zon_scanner *scanner, unsigned depth, struct zon_value *value,
                       struct error *error)
{
    value->place = scanner->place;
    if (accept_mark(scanner, '.')) {
        if (accept_mark(scanner, '{')) {
            return parse_container(scanner, depth + 1, value, error);
        }
        value->kind = ZON_ENUM;
        return parse_name(scanner, &value->text, error);
    }
    if (*scanner->at == '"') {
        value->kind = ZON_STRING;
        return zon_scan_string(scanner, &value->text, error);
    }
    if (text_starts_with(scanner->at, "\\\\")) {
        value->kind = ZON_STRING;
        value->text = zon_scan_lines(scanner);
        return 0;
    }
    if (*scanner->at == '\'') {
        value->kind = ZON_INTEGER;
        return zon_scan_character(scanner, &value->integer, error);
    }
    if (accept_mark(scanner, '-')) {
        return parse_negative(scanner, value, error);
    }
    return is_digit(*scanner->at) ? zon_scan_number(scanner, value, error)
                                  : parse_word(scanner, value, error);
}

static int parse_text(const char *file, const struct buffer *text, struct zon_value *value,
                      struct error *error)
{
    struct zon_scanner scanner = {buffer_text(text), {file, 1, 1}};
    if (strlen(scanner.at) != text->length) {
        zon_advance(&scanner, strlen(scanner.at));
        return zon_error(error, scanner.place, "the file holds a NUL byte. Save it as UTF-8 text");
    }
    zon_skip_blank(&scanner);
    if (*scanner.at == '\0') {
        return zon_error(error, scanner.place, "the file holds no value. An empty one is .{}");
    }
    if (parse_value(&scanner, 0, value, error) < 0) {
        return -1;
    }
    zon_skip_blank(&scanner);
    return *scanner.at == '\0' ? 0 : zon_unexpected(&scanner, "the end of the file", error);
}

int zon_parse(const char *file, const char *bytes, size_t length, struct zon_value *value,
              struct error *error)
{
    struct zon_place start = {file, 1, 1};
    if (length > ZON_MAX_BYTES) {
        return zon_error(error, start, "the file is larger than the limit of 1 MiB");
    }
    AUTO_BUFFER struct buffer text = {0};
    buffer_append(&text, bytes, length);
    if (text_normalise_saved(&text, error) < 0) {
        return zon_locate(error, start);
    }
    struct zon_value parsed = {0};
    if (parse_text(file, &text, &parsed, error) < 0) {
        zon_finish(&parsed);
        return -1;
    }
    *value = parsed;
    return 0;
}

void zon_finish(struct zon_value *value)
{
    if (value->kind == ZON_STRUCT || value->kind == ZON_LIST) {
        for (size_t index = 0; index < value->count; index++) {
            zon_finish(&value->items[index]);
        }
        free(value->items);
    } else if ((value->kind == ZON_STRING || value->kind == ZON_ENUM) && value->text != NULL) {
        explicit_bzero(value->text, strlen(value->text));
        free(value->text);
    }
    free(value->name);
    *value = (struct zon_value){0};
}
