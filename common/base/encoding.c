#include "common/base/encoding.h"

#include <sodium.h>
#include <string.h>

void hex_encode(const void *bytes, size_t length, char *out)
{
    sodium_bin2hex(out, 2 * length + 1, bytes, length);
}

/* Appends the decoded bytes if decoding succeeded, and wipes them either way. */
static bool finish_decoding(int status, unsigned char *bytes, size_t length, size_t capacity,
                            struct buffer *out)
{
    bool appended = status == 0 && buffer_append(out, bytes, length);
    explicit_bzero(bytes, capacity);
    return appended;
}

bool hex_decode(const char *text, struct buffer *out)
{
    size_t capacity = strlen(text);
    size_t length = 0;
    AUTO_FREE unsigned char *bytes = xmalloc(capacity);
    int status = sodium_hex2bin(bytes, capacity, text, capacity, NULL, &length, NULL);
    return finish_decoding(status, bytes, length, capacity, out);
}

bool hex_is_valid(const char *text, size_t digits)
{
    return strspn(text, "0123456789abcdef") == digits && text[digits] == '\0';
}

static int variant(enum base64_kind kind)
{
    return kind == BASE64_URL ? sodium_base64_VARIANT_URLSAFE_NO_PADDING
                              : sodium_base64_VARIANT_ORIGINAL;
}

char *base64_encode(const void *bytes, size_t length, enum base64_kind kind)
{
    size_t size = sodium_base64_encoded_len(length, variant(kind));
    char *text = xmalloc(size);
    sodium_bin2base64(text, size, length > 0 ? bytes : "", length, variant(kind));
    return text;
}

bool base64_decode(const char *text, enum base64_kind kind, struct buffer *out)
{
    size_t capacity = strlen(text);
    size_t length = 0;
    /* Some releases of libsodium take bytes above 127 for digits. */
    for (size_t index = 0; index < capacity; index++) {
        if ((unsigned char)text[index] > 127) {
            return false;
        }
    }
    AUTO_FREE unsigned char *bytes = xmalloc(capacity);
    int status =
        sodium_base642bin(bytes, capacity, text, capacity, NULL, &length, NULL, variant(kind));
    return finish_decoding(status, bytes, length, capacity, out);
}

char *percent_encode(const char *text, const char *keep)
{
    struct buffer out = {0};
    for (; *text != '\0'; text++) {
        bool letter = (*text | 0x20) >= 'a' && (*text | 0x20) <= 'z';
        if (letter || strchr("0123456789-._~", *text) != NULL || strchr(keep, *text) != NULL) {
            buffer_append_byte(&out, *text);
        } else {
            buffer_printf(&out, "%%%02X", (unsigned char)*text);
        }
    }
    return buffer_steal(&out);
}

char *percent_decode(const char *text)
{
    AUTO_BUFFER struct buffer out = {0};
    for (; *text != '\0'; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte == '%') {
            if (strnlen(text, 3) < 3 ||
                sodium_hex2bin(&byte, 1, text + 1, 2, NULL, NULL, NULL) != 0 || byte == 0) {
                return NULL;
            }
            text += 2;
        }
        buffer_append(&out, &byte, 1);
    }
    return buffer_steal(&out);
}
