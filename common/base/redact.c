#include "common/base/redact.h"

#include <stdlib.h>
#include <string.h>

/* The key is the first, and the list follows. An absent one is "". */
static const char *secret_at(const struct redactor *redactor, size_t index)
{
    if (index > 0) {
        return redactor->secrets->items[index - 1];
    }
    return redactor->key != NULL ? redactor->key : "";
}

static size_t secret_count(const struct redactor *redactor)
{
    return 1 + (redactor->secrets != NULL ? redactor->secrets->count : 0);
}

/* Where the secret next starts, or the text's length if nowhere. */
static size_t find(const struct buffer *text, size_t from, const char *secret)
{
    const char *start = buffer_text(text);
    const char *found = memmem(start + from, text->length - from, secret, strlen(secret));
    return found != NULL && secret[0] != '\0' ? (size_t)(found - start) : text->length;
}

/* Appends the first `count` held bytes, and replaces each secret that starts in them. */
static void release(struct redactor *redactor, size_t count, struct buffer *out)
{
    struct buffer *held = &redactor->held;
    AUTO_FREE size_t *starts = xmalloc(secret_count(redactor) * sizeof(*starts));
    for (size_t index = 0; index < secret_count(redactor); index++) {
        starts[index] = find(held, 0, secret_at(redactor, index));
    }
    for (size_t done = redactor->replaced;;) {
        size_t first = 0;
        for (size_t index = 1; index < secret_count(redactor); index++) {
            first = starts[index] < starts[first] ? index : first;
        }
        size_t start = starts[first] < count ? starts[first] : count;
        buffer_append(out, buffer_text(held) + done, start > done ? start - done : 0);
        done = start > done ? start : done;
        if (start == count) {
            redactor->replaced = done - count;
            break;
        }
        buffer_append_text(out, first == 0 ? "[key]" : "");
        for (size_t end = start + strlen(secret_at(redactor, first)); done < end; done++) {
            buffer_append(out, "*", first == 0 ? 0 : 1);
        }
        /* From the next byte, since secrets can overlap. */
        starts[first] = find(held, start + 1, secret_at(redactor, first));
    }
    buffer_consume(held, count);
}

/* The length of the longest ending that some secret starts with, short of the whole secret. */
static size_t unfinished(const struct redactor *redactor)
{
    const struct buffer *text = &redactor->held;
    size_t longest = 0;
    for (size_t index = 0; index < secret_count(redactor); index++) {
        const char *secret = secret_at(redactor, index);
        size_t size = strnlen(secret, text->length + 1);
        for (size_t length = size > 0 ? size - 1 : 0; length > longest; length--) {
            if (memcmp(text->data + text->length - length, secret, length) == 0) {
                longest = length;
            }
        }
    }
    return longest;
}

void redactor_add(struct redactor *redactor, const char *bytes, size_t length, struct buffer *out)
{
    buffer_append(&redactor->held, bytes, length);
    release(redactor, redactor->held.length - unfinished(redactor), out);
}

void redactor_flush(struct redactor *redactor, struct buffer *out)
{
    release(redactor, redactor->held.length, out);
    buffer_finish(&redactor->held);
}

void redact_bytes(const struct strings *secrets, char *bytes, size_t length)
{
    if (secrets != NULL && length > 0) {
        struct redactor redactor = {.secrets = secrets};
        AUTO_BUFFER struct buffer clean = {0};
        buffer_append(&redactor.held, bytes, length);
        redactor_flush(&redactor, &clean);
        memcpy(bytes, clean.data, length);
    }
}

void redact_key(char **text, const char *key)
{
    if (key != NULL && *text != NULL && strstr(*text, key) != NULL) {
        struct redactor redactor = {.key = key};
        struct buffer clean = {0};
        buffer_append_text(&redactor.held, *text);
        redactor_flush(&redactor, &clean);
        explicit_bzero(*text, strlen(*text));
        free(*text);
        *text = buffer_steal(&clean);
    }
}

static void redact_tree(const struct strings *secrets, const char *key, cJSON *value)
{
    if (value == NULL || (secrets == NULL && key == NULL)) {
        return;
    }
    redact_key(&value->string, key);
    if (cJSON_IsString(value)) {
        redact_bytes(secrets, value->valuestring, strlen(value->valuestring));
        redact_key(&value->valuestring, key);
    }
    for (cJSON *item = value->child; item != NULL; item = item->next) {
        redact_tree(secrets, key, item);
    }
}

void redact_json(const struct strings *secrets, cJSON *value)
{
    redact_tree(secrets, NULL, value);
}

void redact_key_in_json(cJSON *value, const char *key)
{
    redact_tree(NULL, key, value);
}
