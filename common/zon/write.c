#include "common/zon/write.h"

void zon_append_string(struct buffer *out, const char *text)
{
    buffer_append_byte(out, '"');
    for (const unsigned char *byte = (const unsigned char *)text; *byte != '\0'; byte++) {
        bool is_plain = *byte >= ' ' && *byte <= '~' && *byte != '"' && *byte != '\\';
        buffer_printf(out, is_plain ? "%c" : "\\x%02x", *byte);
    }
    buffer_append_byte(out, '"');
}
