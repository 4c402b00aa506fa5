#include "common/crypto/ssh.h"

#include "common/base/encoding.h"
#include "common/crypto/ecdsa.h"

#include <arpa/inet.h>
#include <string.h>

#define MAGIC "SSHSIG"

enum { SSHSIG_VERSION = 1, ARMOUR_WIDTH = 70 };

static void append_number(struct buffer *out, size_t number)
{
    uint32_t big_endian = htonl((uint32_t)number);
    buffer_append(out, &big_endian, sizeof(big_endian));
}

static void append_string(struct buffer *out, const void *bytes, size_t length)
{
    append_number(out, length);
    buffer_append(out, bytes, length);
}

static void append_name(struct buffer *out, const char *name)
{
    append_string(out, name, strlen(name));
}

/* RFC 4251's mpint: no leading zero, except one that keeps the number positive. */
static void append_integer(struct buffer *out, const char *bytes, size_t length)
{
    while (length > 0 && bytes[0] == '\0') {
        bytes++;
        length--;
    }
    size_t padding = length > 0 && ((unsigned char)bytes[0] & 0x80) != 0;
    append_number(out, padding + length);
    buffer_append(out, "", padding);
    buffer_append(out, bytes, length);
}

static const char *algorithm_name(const struct public_key *key)
{
    return key->algorithm == KEY_P256 ? "ecdsa-sha2-nistp256" : "ssh-ed25519";
}

static void append_key(struct buffer *out, const struct public_key *key)
{
    append_name(out, algorithm_name(key));
    if (key->algorithm == KEY_P256) {
        append_name(out, "nistp256");
    }
    append_string(out, key->bytes, key->length);
}

char *ssh_public_key(const struct public_key *key)
{
    AUTO_BUFFER struct buffer wire = {0};
    append_key(&wire, key);
    AUTO_FREE char *encoded = base64_encode(wire.data, wire.length, BASE64_STANDARD);
    return xasprintf("%s %s", algorithm_name(key), encoded);
}

char *ssh_fingerprint(const struct public_key *key)
{
    AUTO_BUFFER struct buffer wire = {0};
    uint8_t digest[SHA256_SIZE];
    append_key(&wire, key);
    sha256(wire.data, wire.length, digest);
    AUTO_FREE char *encoded = base64_encode(digest, sizeof(digest), BASE64_STANDARD);
    return xasprintf("SHA256:%.*s", (int)strcspn(encoded, "="), encoded);
}

/* The fields that both the signed data and the signature carry. */
static void append_parameters(struct buffer *out, const char *purpose)
{
    append_name(out, purpose);
    append_name(out, ""); /* Reserved. */
    append_name(out, "sha256");
}

static int append_signature(struct buffer *out, const struct signer *signer,
                            const struct buffer *data, struct error *error)
{
    const struct public_key *key = signer_public_key(signer);
    AUTO_BUFFER struct buffer bytes = {0};
    if (signer_sign(signer, data->data, data->length, &bytes, error) < 0) {
        return -1;
    }
    if (key->algorithm == KEY_P256) {
        AUTO_BUFFER struct buffer raw = {0};
        if (!ecdsa_der_to_raw(bytes.data, bytes.length, &raw)) {
            return error_set(error, "the key made a malformed signature");
        }
        buffer_truncate(&bytes, 0);
        append_integer(&bytes, raw.data, ECDSA_RAW_SIZE / 2);
        append_integer(&bytes, raw.data + ECDSA_RAW_SIZE / 2, ECDSA_RAW_SIZE / 2);
    }
    AUTO_BUFFER struct buffer named = {0};
    append_name(&named, algorithm_name(key));
    append_string(&named, bytes.data, bytes.length);
    append_string(out, named.data, named.length);
    return 0;
}

int ssh_sign(const struct signer *signer, const char *purpose, const void *message, size_t length,
             struct buffer *armoured, struct error *error)
{
    uint8_t digest[SHA256_SIZE];
    AUTO_BUFFER struct buffer data = {0};
    sha256(message, length, digest);
    buffer_append_text(&data, MAGIC);
    append_parameters(&data, purpose);
    append_string(&data, digest, sizeof(digest));

    AUTO_BUFFER struct buffer key = {0};
    AUTO_BUFFER struct buffer blob = {0};
    append_key(&key, signer_public_key(signer));
    buffer_append_text(&blob, MAGIC);
    append_number(&blob, SSHSIG_VERSION);
    append_string(&blob, key.data, key.length);
    append_parameters(&blob, purpose);
    if (append_signature(&blob, signer, &data, error) < 0) {
        return -1;
    }
    AUTO_FREE char *encoded = base64_encode(blob.data, blob.length, BASE64_STANDARD);
    buffer_append_text(armoured, "-----BEGIN SSH SIGNATURE-----\n");
    for (size_t start = 0, end = strlen(encoded); start < end; start += ARMOUR_WIDTH) {
        buffer_printf(armoured, "%.*s\n", ARMOUR_WIDTH, encoded + start);
    }
    buffer_append_text(armoured, "-----END SSH SIGNATURE-----\n");
    return 0;
}
