#include "agentd/session/model/scrub.h"

#include <stdlib.h>
#include <string.h>

void scrub_text(char **text, const char *key)
{
    if (key == NULL || *text == NULL || strstr(*text, key) == NULL) {
        return;
    }
    struct buffer clean = {0};
    const char *rest = *text;
    for (const char *found = NULL; (found = strstr(rest, key)) != NULL;
         rest = found + strlen(key)) {
        buffer_append(&clean, rest, (size_t)(found - rest));
        buffer_append_text(&clean, SCRUB_MARK);
    }
    buffer_append_text(&clean, rest);
    explicit_bzero(*text, strlen(*text));
    free(*text);
    *text = buffer_steal(&clean);
}

static void scrub_json(cJSON *value, const char *key)
{
    for (; value != NULL; value = value->next) {
        scrub_text(&value->string, key);
        scrub_text(&value->valuestring, key);
        scrub_json(value->child, key);
    }
}

void scrub_reply(struct reply *reply, const char *key)
{
    scrub_text(&reply->text, key);
    scrub_json(reply->native, key);
    for (size_t index = 0; index < reply->call_count; index++) {
        scrub_text(&reply->calls[index].id, key);
        scrub_text(&reply->calls[index].name, key);
        scrub_json(reply->calls[index].arguments, key);
    }
}

char *scrub_piece(struct buffer *held, const char *piece, const char *key)
{
    buffer_append_text(held, piece);
    char *text = buffer_steal(held);
    if (key == NULL) {
        return text;
    }
    scrub_text(&text, key);
    size_t length = strlen(text);
    size_t kept = length < strlen(key) ? length : strlen(key) - 1;
    while (kept > 0 && strncmp(text + length - kept, key, kept) != 0) {
        kept--;
    }
    buffer_append_text(held, text + length - kept);
    text[length - kept] = '\0';
    return text;
}
