/* The images that a message can hold: [{media_type, data}], with the data in base64. No I/O. */
#pragma once

#include "common/base/json.h"

enum {
    IMAGE_TEXT_LIMIT = 5 << 20, /* As base64. Messages takes no more. */
    IMAGE_LIMIT = IMAGE_TEXT_LIMIT / 4 * 3,

    /* Of a message, which must fit one line of the log, and of a whole request. */
    IMAGES_MOST = 20,
    IMAGES_TEXT_LIMIT = 10 << 20,
};

/* "image/png" and so on, going by the first bytes. NULL for a format that providers do not take. */
const char *image_type(const struct buffer *bytes);

/* Checks untrusted base64 against the formats and the limits, and adds it to the array. */
int image_add(cJSON *images, const char *data, struct error *error);

/* The length of all their base64. */
size_t images_length(const cJSON *images);
