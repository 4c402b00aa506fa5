/*
 * The only way in and out of cJSON. Input is validated strictly before cJSON sees it, keys are
 * case-sensitive, and integers print exactly. Safe to use from several threads.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/strings.h"

#include <cjson/cJSON.h>
#include <stdint.h>

enum { JSON_MAX_DEPTH = 64 };

#define AUTO_JSON CLEANUP(json_release)

/* Loops over a container, which may be NULL. JSON_FOR declares `item`, to be read in the loop. */
#define JSON_EACH(item, container) cJSON_ArrayForEach(item, container)
#define JSON_FOR(item, container)                                                \
    for (const cJSON *(item) = cJSON_GetArrayItem(container, 0); (item) != NULL; \
         (item) = (item)->next)

/*
 * Checks for one RFC 8259 value in UTF-8, with no repeated key, no \u0000, no lone surrogate and
 * nothing after it. Errors read "line L, column C: cause". Callers bound the length.
 */
int json_validate(const char *text, size_t length, struct error *error);

/* Validates, then parses. */
int json_parse(const char *text, size_t length, cJSON **value, struct error *error);

/* Reads a file of at most `limit` bytes, as any editor saves it, that holds one object. */
int json_read_file(const char *path, size_t limit, cJSON **object, struct error *error);

/* Replaces a file durably with `value` and a newline. */
int json_write_file(const char *path, const cJSON *value, unsigned mode, struct error *error);

/* Frees `*value` and sets it to NULL. */
void json_release(cJSON **value);

/* Lenient readers: a NULL object, an absent key and a wrong type all give NULL or the fallback. */
cJSON *json_get(const cJSON *object, const char *key);
const char *json_string(const cJSON *object, const char *key);
const char *json_string_or(const cJSON *object, const char *key, const char *fallback);
int64_t json_integer(const cJSON *object, const char *key, int64_t fallback);
double json_number(const cJSON *object, const char *key, double fallback);
bool json_is_true(const cJSON *object, const char *key);

/* The first item of an array whose `key` is the string `value`, or NULL. */
cJSON *json_find(const cJSON *array, const char *key, const char *value);

/* Strict readers: the error names the key and the type it needs. Integers lie within ±2^53. */
int json_need_string(const cJSON *object, const char *key, const char **value, struct error *error);
int json_need_integer(const cJSON *object, const char *key, int64_t *value, struct error *error);
int json_need_object(const cJSON *object, const char *key, cJSON **value, struct error *error);
int json_need_array(const cJSON *object, const char *key, cJSON **value, struct error *error);
int json_need_strings(const cJSON *object, const char *key, struct strings *list,
                      struct error *error);

/* Fails unless "version" is from 1 to `newest`, and tells the user to upgrade if it is later. */
int json_need_version(const cJSON *object, int64_t newest, struct error *error);

/* Builders. A setter replaces an existing key. A NULL string or item becomes null. */
NEVER_NULL cJSON *json_object(void);
NEVER_NULL cJSON *json_array(void);
cJSON *json_copy(const cJSON *value);                         /* NULL for NULL. */
cJSON *json_set(cJSON *object, const char *key, cJSON *item); /* Takes and returns `item`. */
cJSON *json_push(cJSON *array, cJSON *item);                  /* Takes and returns `item`. */
void json_push_string(cJSON *array, const char *value);
void json_set_string(cJSON *object, const char *key, const char *value);
void json_set_integer(cJSON *object, const char *key, int64_t value);
void json_set_number(cJSON *object, const char *key, double value);
void json_set_bool(cJSON *object, const char *key, bool value);
void json_set_strings(cJSON *object, const char *key, const struct strings *list);

/* Paths, arguments and variables need not be UTF-8: these carry them percent-encoded. */
void json_set_bytes(cJSON *object, const char *key, const char *value);
void json_set_bytes_list(cJSON *object, const char *key, const struct strings *list);
int json_need_bytes(const cJSON *object, const char *key, char **value, struct error *error);
int json_need_bytes_list(const cJSON *object, const char *key, struct strings *list,
                         struct error *error);

/* Appends one line without a newline. Controls are escaped; malformed UTF-8 becomes U+FFFD. */
void json_write(struct buffer *out, const cJSON *value);
NEVER_NULL char *json_print(const cJSON *value);
NEVER_NULL char *json_quote(const char *text); /* As a JSON string. */

/* Appends OLPC canonical JSON, the form that TUF signs. A fractional number is an error. */
int json_write_canonical(struct buffer *out, const cJSON *value, struct error *error);
