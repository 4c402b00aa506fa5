#include "common/tlog/checkpoint.h"

#include "common/base/encoding.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <string.h>

#define SIGNATURE_MARK "\xe2\x80\x94 " /* An em dash. */

enum { KEY_ID_SIZE = 4, ALGORITHM_ED25519 = 1, BODY_LINES = 3 };

static char *checkpoint_origin(const char *org_id)
{
    /* A key's name may hold neither a space nor a plus sign. */
    AUTO_FREE char *escaped = percent_encode(org_id, "");
    return xasprintf("chock/%s", escaped);
}

static void append_key(struct buffer *out, const struct public_key *key)
{
    buffer_append_byte(out, ALGORITHM_ED25519);
    buffer_append(out, key->bytes, key->length);
}

/* A key's id is the start of this. */
static void hash_key(const char *origin, const struct public_key *key, uint8_t digest[SHA256_SIZE])
{
    AUTO_BUFFER struct buffer message = {0};
    buffer_printf(&message, "%s\n", origin);
    append_key(&message, key);
    sha256(message.data, message.length, digest);
}

char *checkpoint_verifier(const char *org_id, const struct public_key *key)
{
    AUTO_FREE char *origin = checkpoint_origin(org_id);
    uint8_t digest[SHA256_SIZE];
    char id[2 * KEY_ID_SIZE + 1];
    hash_key(origin, key, digest);
    hex_encode(digest, KEY_ID_SIZE, id);
    AUTO_BUFFER struct buffer bytes = {0};
    append_key(&bytes, key);
    AUTO_FREE char *encoded = base64_encode(bytes.data, bytes.length, BASE64_STANDARD);
    return xasprintf("%s+%s+%s", origin, id, encoded);
}

static char *write_body(const char *origin, const struct merkle_head *head)
{
    AUTO_FREE char *root = merkle_hash_text(&head->root);
    return xasprintf("%s\n%" PRId64 "\n%s\n", origin, head->size, root);
}

int checkpoint_sign(const char *org_id, const struct merkle_head *head, const struct signer *signer,
                    char **note, struct error *error)
{
    AUTO_FREE char *origin = checkpoint_origin(org_id);
    AUTO_FREE char *body = write_body(origin, head);
    AUTO_BUFFER struct buffer signature = {0};
    uint8_t digest[SHA256_SIZE];
    hash_key(origin, signer_public_key(signer), digest);
    buffer_append(&signature, digest, KEY_ID_SIZE);
    if (signer_sign(signer, body, strlen(body), &signature, error) < 0) {
        return -1;
    }
    AUTO_FREE char *encoded = base64_encode(signature.data, signature.length, BASE64_STANDARD);
    *note = xasprintf("%s\n" SIGNATURE_MARK "%s %s\n", body, origin, encoded);
    return 0;
}

/* Up to the blank line, with the newline before it; 0 if this is no note. */
static size_t body_length(const char *note)
{
    const char *blank = strstr(note, "\n\n");
    bool is_note = blank != NULL && strlen(note) <= CHECKPOINT_LIMIT && text_ends_with(note, "\n");
    return is_note ? (size_t)(blank - note) + 1 : 0;
}

int checkpoint_parse(const char *note, const char *org_id, struct merkle_head *head,
                     struct error *error)
{
    AUTO_FREE char *origin = checkpoint_origin(org_id);
    AUTO_STRINGS struct strings lines = {0};
    struct merkle_head parsed = {0};
    uint64_t size = 0;
    strings_split(&lines, note, body_length(note), '\n');
    if (lines.count < BODY_LINES || !text_parse_unsigned(lines.items[1], INT64_MAX, &size) ||
        !merkle_hash_parse(lines.items[2], &parsed.root)) {
        return error_set(error, "the checkpoint is not a signed note with a size and a root hash");
    }
    parsed.size = (int64_t)size;
    AUTO_FREE char *body = write_body(origin, &parsed);
    if (!text_starts_with(note, body)) {
        return error_set(error, "the checkpoint is not one of the log %s", origin);
    }
    *head = parsed;
    return 0;
}

bool checkpoint_is_signed_by(const char *note, const char *org_id, const struct public_key *key)
{
    AUTO_FREE char *origin = checkpoint_origin(org_id);
    AUTO_FREE char *opening = xasprintf(SIGNATURE_MARK "%s ", origin);
    AUTO_STRINGS struct strings lines = {0};
    size_t length = body_length(note);
    uint8_t digest[SHA256_SIZE];
    hash_key(origin, key, digest);
    strings_split(&lines, note + length, strlen(note + length), '\n');
    for (size_t index = 0; length > 0 && index < lines.count; index++) {
        AUTO_BUFFER struct buffer signature = {0};
        if (text_starts_with(lines.items[index], opening) &&
            base64_decode(lines.items[index] + strlen(opening), BASE64_STANDARD, &signature) &&
            signature.length > KEY_ID_SIZE && memcmp(signature.data, digest, KEY_ID_SIZE) == 0) {
            return public_key_verify(key, note, length, signature.data + KEY_ID_SIZE,
                                     signature.length - KEY_ID_SIZE);
        }
    }
    return false;
}
