#include "common/base/json.h"

#include "common/base/encoding.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <math.h>
#include <pthread.h>

int json_parse(const char *text, size_t length, cJSON **value, struct error *error)
{
    /* cJSON writes a global on every parse. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (json_validate(text, length, error) < 0) {
        return -1;
    }
    pthread_mutex_lock(&lock);
    cJSON *parsed = cJSON_ParseWithLength(text, length);
    pthread_mutex_unlock(&lock);
    if (parsed == NULL) {
        return error_set(error, "the JSON is too large to read");
    }
    *value = parsed;
    return 0;
}

int json_read_file(const char *path, size_t limit, cJSON **object, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_JSON cJSON *value = NULL;
    if (file_read(path, limit, &text, error) < 0) {
        return -1;
    }
    if (text_normalise_saved(&text, error) < 0 ||
        json_parse(buffer_text(&text), text.length, &value, error) < 0) {
        return error_wrap(error, "%s", path);
    }
    if (!cJSON_IsObject(value)) {
        return error_set(error, "%s: expected a JSON object", path);
    }
    *object = STEAL(value);
    return 0;
}

int json_write_file(const char *path, const cJSON *value, unsigned mode, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    json_write(&text, value);
    buffer_append_byte(&text, '\n');
    return file_replace(path, text.data, text.length, mode, error);
}

void json_release(cJSON **value)
{
    cJSON_Delete(*value);
    *value = NULL;
}

cJSON *json_get(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_string(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_get(object, key));
}

const char *json_string_or(const cJSON *object, const char *key, const char *fallback)
{
    const char *value = json_string(object, key);
    return value != NULL ? value : fallback;
}

double json_number(const cJSON *object, const char *key, double fallback)
{
    const cJSON *item = json_get(object, key);
    return item != NULL && cJSON_IsNumber(item) && isfinite(item->valuedouble) ? item->valuedouble
                                                                               : fallback;
}

int64_t json_integer(const cJSON *object, const char *key, int64_t fallback)
{
    double value = json_number(object, key, 0.5);
    return fabs(value) < 0x1p53 && value == floor(value) ? (int64_t)value : fallback;
}

bool json_is_true(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

static int wrong_type(const cJSON *object, const char *key, const char *type, struct error *error)
{
    if (json_get(object, key) == NULL) {
        return error_set(error, "\"%s\" is missing; it must be %s", key, type);
    }
    return error_set(error, "\"%s\" must be %s", key, type);
}

cJSON *json_find(const cJSON *array, const char *key, const char *value)
{
    cJSON *item = array != NULL ? array->child : NULL;
    while (item != NULL && !text_equal(json_string(item, key), value)) {
        item = item->next;
    }
    return item;
}

int json_need_string(const cJSON *object, const char *key, const char **value, struct error *error)
{
    const char *found = json_string(object, key);
    if (found == NULL) {
        return wrong_type(object, key, "a string", error);
    }
    *value = found;
    return 0;
}

int json_need_integer(const cJSON *object, const char *key, int64_t *value, struct error *error)
{
    int64_t found = json_integer(object, key, INT64_MIN);
    if (found == INT64_MIN) {
        return wrong_type(object, key, "a whole number", error);
    }
    *value = found;
    return 0;
}

int json_need_object(const cJSON *object, const char *key, cJSON **value, struct error *error)
{
    if (!cJSON_IsObject(json_get(object, key))) {
        return wrong_type(object, key, "an object", error);
    }
    *value = json_get(object, key);
    return 0;
}

int json_need_array(const cJSON *object, const char *key, cJSON **value, struct error *error)
{
    if (!cJSON_IsArray(json_get(object, key))) {
        return wrong_type(object, key, "an array", error);
    }
    *value = json_get(object, key);
    return 0;
}

int json_need_strings(const cJSON *object, const char *key, struct strings *list,
                      struct error *error)
{
    cJSON *array = NULL;
    if (json_need_array(object, key, &array, error) < 0) {
        return -1;
    }
    JSON_FOR (item, array) {
        if (!cJSON_IsString(item)) {
            return wrong_type(object, key, "an array of strings", error);
        }
    }
    JSON_FOR (item, array) {
        strings_add(list, item->valuestring);
    }
    return 0;
}

int json_need_version(const cJSON *object, int64_t newest, struct error *error)
{
    int64_t version = 0;
    if (json_need_integer(object, "version", &version, error) < 0) {
        return -1;
    }
    if (version > newest) {
        return error_set(error,
                         "format version %lld is newer than this release reads (%lld); upgrade it",
                         (long long)version, (long long)newest);
    }
    return version < 1 ? error_set(error, "\"version\" must be 1 or more") : 0;
}

cJSON *json_object(void)
{
    return memory_required(cJSON_CreateObject());
}

cJSON *json_array(void)
{
    return memory_required(cJSON_CreateArray());
}

cJSON *json_copy(const cJSON *value)
{
    return value != NULL ? memory_required(cJSON_Duplicate(value, true)) : NULL;
}

static cJSON *or_null(cJSON *item)
{
    return item != NULL ? item : memory_required(cJSON_CreateNull());
}

static cJSON *string_item(const char *value)
{
    return value != NULL ? memory_required(cJSON_CreateString(value)) : NULL;
}

cJSON *json_set(cJSON *object, const char *key, cJSON *item)
{
    cJSON *replaced = json_get(object, key);
    item = or_null(item);
    cJSON *added = memory_required(cJSON_AddItemToObject(object, key, item) ? item : NULL);
    cJSON_Delete(cJSON_DetachItemViaPointer(object, replaced));
    return added;
}

cJSON *json_push(cJSON *array, cJSON *item)
{
    item = or_null(item);
    return memory_required(cJSON_AddItemToArray(array, item) ? item : NULL);
}

void json_push_string(cJSON *array, const char *value)
{
    json_push(array, string_item(value));
}

void json_set_string(cJSON *object, const char *key, const char *value)
{
    json_set(object, key, string_item(value));
}

void json_set_integer(cJSON *object, const char *key, int64_t value)
{
    json_set_number(object, key, (double)value);
}

void json_set_number(cJSON *object, const char *key, double value)
{
    json_set(object, key, memory_required(cJSON_CreateNumber(value)));
}

void json_set_bool(cJSON *object, const char *key, bool value)
{
    json_set(object, key, memory_required(cJSON_CreateBool(value)));
}

void json_set_strings(cJSON *object, const char *key, const struct strings *list)
{
    cJSON *array = json_set(object, key, json_array());
    for (size_t index = 0; index < list->count; index++) {
        json_push_string(array, list->items[index]);
    }
}

static const char readable[] = " !#$&'()*+,/:;<=>?@[]^`{|}";

void json_set_bytes(cJSON *object, const char *key, const char *value)
{
    AUTO_FREE char *encoded = value != NULL ? percent_encode(value, readable) : NULL;
    json_set_string(object, key, encoded);
}

void json_set_bytes_list(cJSON *object, const char *key, const struct strings *list)
{
    cJSON *array = json_set(object, key, json_array());
    for (size_t index = 0; index < list->count; index++) {
        AUTO_FREE char *encoded = percent_encode(list->items[index], readable);
        json_push_string(array, encoded);
    }
}

int json_need_bytes(const cJSON *object, const char *key, char **value, struct error *error)
{
    const char *encoded = json_string(object, key);
    char *decoded = encoded != NULL ? percent_decode(encoded) : NULL;
    if (decoded == NULL) {
        return wrong_type(object, key, "a percent-encoded string", error);
    }
    *value = decoded;
    return 0;
}

int json_need_bytes_list(const cJSON *object, const char *key, struct strings *list,
                         struct error *error)
{
    AUTO_STRINGS struct strings encoded = {0};
    if (json_need_strings(object, key, &encoded, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < encoded.count; index++) {
        AUTO_FREE char *decoded = percent_decode(encoded.items[index]);
        if (decoded == NULL) {
            return wrong_type(object, key, "an array of percent-encoded strings", error);
        }
        strings_add(list, decoded);
    }
    return 0;
}
