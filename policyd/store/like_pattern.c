#include "policyd/store/like_pattern.h"

#include "common/base/buffer.h"

#include <string.h>

char *like_anywhere(const char *text)
{
    struct buffer pattern = {0};
    buffer_append_byte(&pattern, '%');
    for (; text != NULL && *text != '\0'; text++) {
        if (strchr("%_!", *text) != NULL) {
            buffer_append_byte(&pattern, '!');
        }
        buffer_append_byte(&pattern, (char)(*text >= 'A' && *text <= 'Z' ? *text | 0x20 : *text));
    }
    buffer_append_byte(&pattern, '%');
    return buffer_steal(&pattern);
}
