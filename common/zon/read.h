/*
 * Typed reading of a parsed value, with errors that give the place.
 *
 * Every function takes NULL for an absent value, and then succeeds and leaves its output alone. So
 * an optional field is read with zon_read_x(zon_field(parent, "name"), ...).
 */
#pragma once

#include "common/base/strings.h"
#include "common/zon/zon.h"

/* The longest list, and the longest string in bytes, that these functions accept. */
enum {
    ZON_MAX_ITEMS = 4096,
    ZON_MAX_TEXT = 65536,
};

/* A struct's field, or NULL if it is absent or null, or `value` is no struct. */
const struct zon_value *zon_field(const struct zon_value *value, const char *name);

/* The number of items in a list or struct. */
size_t zon_count(const struct zon_value *value);

/* Needs a struct with only these NULL-terminated fields, and all of the first `required`. */
int zon_check_struct(const struct zon_value *value, const char *const *fields, size_t required,
                     struct error *error);

int zon_check_list(const struct zon_value *value, struct error *error);

/* Needs a string. It may be empty, and need not be UTF-8. */
int zon_check_string(const struct zon_value *value, struct error *error);

/* Copies a string that is UTF-8. */
int zon_read_text(const struct zon_value *value, char **text, struct error *error);

/* As zon_read_text, but it may not be empty. */
int zon_read_name(const struct zon_value *value, char **name, struct error *error);

/* Adds the strings of a list. */
int zon_read_strings(const struct zon_value *value, struct strings *list, struct error *error);

/* Finds an enum literal or a string, as `kind` says, among NULL-terminated choices. */
int zon_read_choice(const struct zon_value *value, enum zon_kind kind, const char *const *choices,
                    unsigned *index, struct error *error);

int zon_read_integer(const struct zon_value *value, int64_t minimum, int64_t maximum,
                     int64_t *integer, struct error *error);

/* Reads a finite number, whole or not, that is not negative. */
int zon_read_quantity(const struct zon_value *value, double *quantity, struct error *error);
