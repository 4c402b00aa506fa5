#include "agentd/ui/screen/attachments.h"

#include "agentd/session/model/image.h"
#include "common/base/encoding.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define FILE_URL "file://"

/* Terminals give a dropped file as a URL, or quoted as for a shell. */
static char *unquote(const char *text)
{
    if (text_starts_with(text, FILE_URL)) {
        return percent_decode(text + strlen(FILE_URL));
    }
    struct buffer path = {0};
    char quote = '\0';
    if (text_starts_with(text, "~/") && getenv("HOME") != NULL) {
        buffer_append_text(&path, getenv("HOME"));
        text++;
    }
    for (bool quotes = strchr("'\"", text[0]) != NULL; *text != '\0'; text++) {
        if (*text == quote) {
            quote = '\0';
        } else if (quotes && quote == '\0' && strchr("'\"", *text) != NULL) {
            quote = *text;
        } else {
            text += quote == '\0' && *text == '\\' && text[1] != '\0';
            buffer_append_byte(&path, *text);
        }
    }
    return buffer_steal(&path);
}

bool attachments_notice(cJSON *attachments, const char *paste)
{
    static const char *const endings[] = {".png", ".jpg", ".jpeg", ".gif", ".webp"};
    AUTO_FREE char *typed = text_trim(xstrndup(paste, PATH_MAX));
    AUTO_FREE char *path = unquote(typed);
    AUTO_FREE char *real = path != NULL && path[0] == '/' ? realpath(path, NULL) : NULL;
    struct stat status;
    if (real == NULL || stat(real, &status) < 0 || !S_ISREG(status.st_mode) ||
        !TEXT_IN_ARRAY(strrchr(text_lower(path), '.'), endings)) {
        return false;
    }
    json_set_string(attachments, typed, real);
    return true;
}

int attachments_add_to(const cJSON *attachments, cJSON *order, struct error *error)
{
    cJSON *images = json_set(order, "images", json_array());
    JSON_FOR (attachment, attachments) {
        const char *path = attachment->valuestring;
        AUTO_BUFFER struct buffer bytes = {0};
        if (strstr(json_string(order, "text"), attachment->string) == NULL) {
            continue;
        }
        /* Well past the limit, so that the usual refusal is image_add's, which says what to do. */
        if (file_read(path, (size_t)IMAGE_LIMIT * 16, &bytes, error) < 0) {
            return -1;
        }
        AUTO_FREE char *data = base64_encode(buffer_text(&bytes), bytes.length, BASE64_STANDARD);
        if (image_add(images, data, error) < 0) {
            return error_wrap(error, "%s", path);
        }
        json_set_string(images->child->prev, "path", path);
    }
    return 0;
}
