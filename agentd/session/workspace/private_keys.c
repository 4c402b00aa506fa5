#include "agentd/session/workspace/private_keys.h"

#include "common/base/memory.h"

#include <ctype.h>
#include <string.h>

enum {
    LEAST_KEY_CHARACTERS = 40, /* Of base64, in a row. */
    MOST_HEADER_BYTES = 400,   /* Between a key's first line and its body. */
};

static const char *const openings[] = {
    "PRIVATE KEY-----",
    "PRIVATE KEY BLOCK-----",
    "PRIVATE KEY ----",
    "Private-Lines:",
    "AGE-SECRET-KEY-1",
    /* PEM in base64, as Kubernetes has it: plain, RSA, EC and OpenSSH. */
    "LS0tLS1CRUdJTiBQUklWQVRF",
    "LS0tLS1CRUdJTiBSU0EgUFJJ",
    "LS0tLS1CRUdJTiBFQyBQUklW",
    "LS0tLS1CRUdJTiBPUEVOU1NI",
};

static const char *find(const char *bytes, const char *end, const char *text)
{
    return memmem(bytes, (size_t)(end - bytes), text, strlen(text));
}

/* Whether base64 comes before the next line of dashes. */
static bool has_body(const char *bytes, const char *end)
{
    end = end - bytes > MOST_HEADER_BYTES ? bytes + MOST_HEADER_BYTES : end;
    const char *dashes = find(bytes, end, "----");
    size_t run = 0;
    for (; bytes < (dashes != NULL ? dashes : end) && run < LEAST_KEY_CHARACTERS; bytes++) {
        run = isalnum((unsigned char)*bytes) || *bytes == '+' || *bytes == '/' ? run + 1 : 0;
    }
    return run == LEAST_KEY_CHARACTERS;
}

/* PKCS #1, #8 and #12 and SEC 1 are each one sequence, and open with a version number. */
static bool is_der_key(const unsigned char *bytes, size_t length)
{
    if (length < 32 || bytes[0] != 0x30 || bytes[1] == 0x80 || bytes[1] > 0x82) {
        return false;
    }
    size_t header = bytes[1] > 0x80 ? 2U + (bytes[1] - 0x80U) : 2;
    size_t content = header == 4 ? bytes[2] * 256U + bytes[3] : bytes[header - 1];
    const unsigned char *version = bytes + header;
    return header + content == length && version[0] == 2 && version[1] == 1 && version[2] <= 3;
}

bool private_key_is_in(const char *bytes, size_t length)
{
    const char *end = bytes + length;
    for (size_t index = 0; index < ARRAY_LENGTH(openings); index++) {
        for (const char *at = bytes; (at = find(at, end, openings[index])) != NULL;) {
            at += strlen(openings[index]);
            if (has_body(at, end)) {
                return true;
            }
        }
    }
    bool is_web_key = length > 0 && bytes[0] == '{' && find(bytes, end, "\"kty\"") != NULL &&
                      find(bytes, end, "\"d\"") != NULL;
    return is_web_key || is_der_key((const unsigned char *)bytes, length);
}

bool private_key_is_absent_from_pem(const char *bytes, size_t length)
{
    const char *end = bytes + length;
    return find(bytes, end, "-----BEGIN ") != NULL && find(bytes, end, "PRIVATE KEY") == NULL &&
           find(bytes, end, "Static key") == NULL && !private_key_is_in(bytes, length);
}
