#include "agentd/session/net/tls_sni.h"

#include "common/base/buffer.h"

#include <string.h>

enum {
    FIRST_RECORD_TYPE = 20,
    HANDSHAKE = 22,
    LAST_RECORD_TYPE = 24,
    CLIENT_HELLO = 1,
    SERVER_NAME = 0,
    VERSION_AND_RANDOM = 34,
};

/* Reading past the end marks it short, and gives nothing from then on. */
struct reader {
    const uint8_t *bytes;
    size_t left;
    bool is_short;
};

static struct reader take(struct reader *reader, size_t length)
{
    if (reader->is_short || length > reader->left) {
        *reader = (struct reader){.is_short = true};
        return *reader;
    }
    struct reader part = {reader->bytes, length, false};
    reader->bytes += length;
    reader->left -= length;
    return part;
}

static size_t take_number(struct reader *reader, size_t width)
{
    struct reader digits = take(reader, width);
    size_t number = 0;
    for (size_t index = 0; index < digits.left; index++) {
        number = number << 8 | digits.bytes[index];
    }
    return number;
}

static struct reader take_vector(struct reader *reader, size_t width)
{
    return take(reader, take_number(reader, width));
}

/* Exactly one name, once: with two, servers differ on which counts. */
static bool read_name(struct reader extension, char name[TLS_SNI_NAME_SIZE])
{
    struct reader list = take_vector(&extension, 2);
    size_t kind = take_number(&list, 1);
    struct reader text = take_vector(&list, 2);
    if (name[0] != '\0' || kind != 0 || list.left != 0 || extension.left != 0 || text.left == 0 ||
        text.left >= TLS_SNI_NAME_SIZE || memchr(text.bytes, 0, text.left) != NULL) {
        return false;
    }
    memcpy(name, text.bytes, text.left);
    name[text.left] = '\0';
    return true;
}

static enum tls_sni_result read_hello(struct reader hello, char name[TLS_SNI_NAME_SIZE])
{
    take(&hello, VERSION_AND_RANDOM);
    take_vector(&hello, 1); /* The session id, cipher suites and compression methods. */
    take_vector(&hello, 2);
    take_vector(&hello, 1);
    struct reader extensions = hello.left > 0 ? take_vector(&hello, 2) : hello;
    while (extensions.left > 0) {
        size_t type = take_number(&extensions, 2);
        struct reader extension = take_vector(&extensions, 2);
        if (type == SERVER_NAME && !read_name(extension, name)) {
            return TLS_SNI_MALFORMED;
        }
    }
    return extensions.is_short || hello.left > 0 ? TLS_SNI_MALFORMED : TLS_SNI_COMPLETE;
}

enum tls_sni_result tls_sni_parse(const uint8_t *bytes, size_t length, char name[TLS_SNI_NAME_SIZE])
{
    name[0] = '\0';
    if ((length > 0 && (bytes[0] < FIRST_RECORD_TYPE || bytes[0] > LAST_RECORD_TYPE)) ||
        (length > 1 && bytes[0] != HANDSHAKE && bytes[1] != 3)) {
        return TLS_SNI_NOT_TLS;
    }
    /* The hello may be spread over any number of records. */
    AUTO_BUFFER struct buffer handshake = {0};
    struct reader records = {bytes, length, false};
    for (;;) {
        size_t type = take_number(&records, 1);
        take(&records, 2);
        struct reader fragment = take_vector(&records, 2);
        if (fragment.is_short) {
            return length < TLS_SNI_LIMIT ? TLS_SNI_INCOMPLETE : TLS_SNI_MALFORMED;
        }
        if (type != HANDSHAKE) {
            return TLS_SNI_MALFORMED;
        }
        buffer_append(&handshake, fragment.bytes, fragment.left);
        struct reader message = {(const uint8_t *)handshake.data, handshake.length, false};
        size_t kind = take_number(&message, 1);
        struct reader hello = take_vector(&message, 3);
        if (!hello.is_short) {
            return kind == CLIENT_HELLO ? read_hello(hello, name) : TLS_SNI_MALFORMED;
        }
    }
}
