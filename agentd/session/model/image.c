#include "agentd/session/model/image.h"

#include "common/base/encoding.h"

#include <string.h>

const char *image_type(const struct buffer *bytes)
{
    static const struct {
        const char *type;
        size_t offset;
        const char *mark;
    } formats[] = {
        {"image/png", 0, "\x89PNG\r\n\x1a\n"},
        {"image/jpeg", 0, "\xff\xd8\xff"},
        {"image/gif", 0, "GIF87a"},
        {"image/gif", 0, "GIF89a"},
        {"image/webp", 8, "WEBPVP8"},
    };
    /* Text can start like a GIF, but has no NUL. */
    if (strlen(buffer_text(bytes)) == bytes->length) {
        return NULL;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(formats); index++) {
        size_t length = strlen(formats[index].mark);
        if (bytes->length > formats[index].offset + length &&
            memcmp(bytes->data + formats[index].offset, formats[index].mark, length) == 0) {
            return formats[index].type;
        }
    }
    return NULL;
}

size_t images_length(const cJSON *images)
{
    size_t length = 0;
    JSON_FOR (image, images) {
        length += strlen(json_string_or(image, "data", ""));
    }
    return length;
}

int image_add(cJSON *images, const char *data, struct error *error)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (strlen(data) > IMAGE_TEXT_LIMIT) {
        return error_set(error, "an image holds up to 3.75 MiB; scale it down");
    }
    if (cJSON_GetArraySize(images) == IMAGES_MOST ||
        images_length(images) + strlen(data) > IMAGES_TEXT_LIMIT) {
        return error_set(error, "a message holds up to %d images, and 7.5 MiB of them",
                         IMAGES_MOST);
    }
    if (!base64_decode(data, BASE64_STANDARD, &bytes) || image_type(&bytes) == NULL) {
        return error_set(error, "an image must be a PNG, JPEG, GIF or WebP");
    }
    cJSON *image = json_push(images, json_object());
    json_set_string(image, "media_type", image_type(&bytes));
    json_set_string(image, "data", data);
    return 0;
}
