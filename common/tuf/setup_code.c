#include "common/tuf/setup_code.h"

#include "common/base/encoding.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/crypto/digest.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

enum { CHECKSUM_DIGITS = 8 };

void setup_code_write(const char *kind, const cJSON *content, struct buffer *out)
{
    AUTO_BUFFER struct buffer json = {0};
    json_write(&json, content);
    char digest[SHA256_HEX_SIZE];
    sha256_hex(json.data, json.length, digest);
    AUTO_FREE char *encoded = base64_encode(json.data, json.length, BASE64_URL);
    buffer_printf(out, "chock-%s-1.%s.%.*s", kind, encoded, CHECKSUM_DIGITS, digest);
    explicit_bzero(encoded, strlen(encoded));
}

static void drop_white_space(struct buffer *text)
{
    size_t kept = 0;
    for (size_t index = 0; index < text->length; index++) {
        if (!isspace((unsigned char)text->data[index])) {
            text->data[kept++] = text->data[index];
        }
    }
    buffer_truncate(text, kept);
}

static int check_prefix(const char *kind, const char *text, struct error *error)
{
    const char *other = text_equal(kind, SETUP_CODE_CLAIM) ? SETUP_CODE_INVITE : SETUP_CODE_CLAIM;
    AUTO_FREE char *prefix = xasprintf("chock-%s-", kind);
    AUTO_FREE char *other_prefix = xasprintf("chock-%s-", other);
    if (text_starts_with(text, other_prefix)) {
        return error_set(error, "expected the %s, but this is the %s", kind, other);
    }
    if (!text_starts_with(text, prefix)) {
        error_set(error, "expected the %s: one line that starts with %s1", kind, prefix);
        return error_advise(error, "Give %s on standard input",
                            text_equal(kind, SETUP_CODE_CLAIM)
                                ? "the file 'claim' from the server's state directory"
                                : "what 'chockctl invite' prints");
    }
    if (!text_starts_with(text + strlen(prefix), "1.")) {
        return error_set(error, "the %s is of a version that this program cannot read: upgrade it",
                         kind);
    }
    return 0;
}

/* Decodes "BASE64URL.CHECKSUM", which it cuts at the dot. */
static bool decode(char *text, struct buffer *json)
{
    char *dot = strchr(text, '.');
    if (dot == NULL) {
        return false;
    }
    *dot = '\0';
    if (!base64_decode(text, BASE64_URL, json)) {
        return false;
    }
    char digest[SHA256_HEX_SIZE];
    sha256_hex(buffer_text(json), json->length, digest);
    digest[CHECKSUM_DIGITS] = '\0';
    return text_equal(digest, dot + 1);
}

int setup_code_parse(const char *kind, struct buffer *text, cJSON **content, struct error *error)
{
    if (text_normalise_saved(text, error) < 0) {
        return error_wrap(error, "the %s", kind);
    }
    drop_white_space(text);
    if (check_prefix(kind, buffer_text(text), error) < 0) {
        return -1;
    }
    AUTO_BUFFER struct buffer json = {0};
    if (!decode(strchr(text->data, '.') + 1, &json)) {
        return error_set(error, "the %s is cut short or altered: copy the whole line, and no more",
                         kind);
    }
    if (json_parse(buffer_text(&json), json.length, content, error) < 0) {
        return error_wrap(error, "the %s", kind);
    }
    return 0;
}

int setup_code_read_input(const char *kind, cJSON **content, struct error *error)
{
    AUTO_BUFFER struct buffer text = {.limit = SETUP_CODE_LIMIT};
    if (isatty(STDIN_FILENO)) {
        char byte = 0;
        while (read(STDIN_FILENO, &byte, 1) == 1 && byte != '\n') {
            buffer_append_byte(&text, byte);
        }
    } else if (fd_read_all(STDIN_FILENO, SETUP_CODE_LIMIT, &text, error) < 0) {
        return error_wrap(error, "cannot read the %s from standard input", kind);
    }
    return setup_code_parse(kind, &text, content, error);
}
