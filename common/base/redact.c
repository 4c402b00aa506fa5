#include "common/base/redact.h"

#include <string.h>

/* Searches `original` and blots `copy`, so that secrets which overlap are all found. */
static void blot(const struct strings *secrets, const char *original, size_t length, char *copy)
{
    const char *end = original + length;
    for (size_t index = 0; secrets != NULL && index < secrets->count; index++) {
        const char *secret = secrets->items[index];
        size_t size = strlen(secret);
        for (const char *at = memmem(original, length, secret, size); size > 0 && at != NULL;
             at = memmem(at + 1, (size_t)(end - at - 1), secret, size)) {
            memset(copy + (at - original), '*', size);
        }
    }
}

void redact_bytes(const struct strings *secrets, char *bytes, size_t length)
{
    if (secrets != NULL && length > 0) {
        AUTO_BUFFER struct buffer original = {0};
        buffer_append(&original, bytes, length);
        blot(secrets, original.data, length, bytes);
    }
}

void redact_json(const struct strings *secrets, cJSON *value)
{
    if (secrets == NULL || value == NULL) {
        return;
    }
    if (cJSON_IsString(value)) {
        redact_bytes(secrets, value->valuestring, strlen(value->valuestring));
    }
    cJSON *item = NULL;
    JSON_EACH (item, value) {
        redact_json(secrets, item);
    }
}

/* The length of the longest ending that some secret starts with, short of the whole secret. */
static size_t unfinished(const struct strings *secrets, const struct buffer *text)
{
    size_t longest = 0;
    for (size_t index = 0; secrets != NULL && index < secrets->count; index++) {
        size_t size = strnlen(secrets->items[index], text->length + 1);
        for (size_t length = size > 0 ? size - 1 : 0; length > longest; length--) {
            if (memcmp(text->data + text->length - length, secrets->items[index], length) == 0) {
                longest = length;
                break;
            }
        }
    }
    return longest;
}

/* Appends all but the last `keep` bytes. */
static void release(struct redactor *redactor, size_t keep, struct buffer *out)
{
    struct buffer *held = &redactor->held;
    AUTO_BUFFER struct buffer copy = {0};
    buffer_append(&copy, buffer_text(held), held->length);
    memset(copy.data, '*', redactor->blotted);
    blot(redactor->secrets, buffer_text(held), held->length, copy.data);
    size_t shown = held->length - keep;
    buffer_append(out, copy.data, shown);
    redactor->blotted = 0;
    for (size_t index = shown; index < held->length; index++) {
        redactor->blotted =
            copy.data[index] != held->data[index] ? index - shown + 1 : redactor->blotted;
    }
    buffer_consume(held, shown);
}

void redactor_add(struct redactor *redactor, const char *bytes, size_t length, struct buffer *out)
{
    buffer_append(&redactor->held, bytes, length);
    release(redactor, unfinished(redactor->secrets, &redactor->held), out);
}

void redactor_flush(struct redactor *redactor, struct buffer *out)
{
    release(redactor, 0, out);
    buffer_finish(&redactor->held);
}
