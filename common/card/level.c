#include "common/card/level.h"

#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/card/piv.h"

#include <string.h>

enum { LONGEST_CERTIFICATE = 8192 };

const char *key_level_name(enum key_level level)
{
    static const char *const names[] = {"software", "card", "attested"};
    return names[level];
}

const char *key_level_phrase(enum key_level level)
{
    static const char *const phrases[] = {
        "a software key",
        "a card's key, as claimed and not proven",
        "a card's key, attested up to a root that the organisation trusts",
    };
    return phrases[level];
}

static char *endorsed_text(const struct dsse *envelope, const struct public_key *card)
{
    char digest[SHA256_HEX_SIZE];
    char fingerprint[SHA256_HEX_SIZE];
    sha256_hex(buffer_text(&envelope->payload), envelope->payload.length, digest);
    public_key_fingerprint(card, fingerprint);
    return xasprintf("chock card endorsement v1\n%s\n%s\n", digest, fingerprint);
}

static int read_card(const struct dsse *envelope, const struct dsse_signature *signature,
                     struct public_key *card, struct error *error)
{
    if (public_key_from_pem(json_string_or(signature->card, "key", ""), card, error) < 0 ||
        card->algorithm != KEY_P256 || !dsse_verify_one(envelope, signature, card)) {
        return error_set(error, "the card's signature on the seal does not verify");
    }
    return 0;
}

static bool is_endorsed(const struct dsse *envelope, const struct dsse_signature *signature,
                        const struct public_key *card, const struct public_key *device)
{
    AUTO_FREE char *text = endorsed_text(envelope, card);
    AUTO_BUFFER struct buffer bytes = {0};
    return public_key_equal(card, device) ||
           (base64_decode(json_string_or(signature->card, "endorsement", ""), BASE64_STANDARD,
                          &bytes) &&
            public_key_verify(device, text, strlen(text), buffer_text(&bytes), bytes.length));
}

int key_level_of(const char *envelope, size_t length, const struct public_key *device,
                 const struct strings *roots, enum key_level *level, struct error *error)
{
    AUTO_DSSE struct dsse parsed = {0};
    if (dsse_parse(envelope, length, &parsed, error) < 0) {
        return -1;
    }
    /* A device's software key is always Ed25519, so enrolling a P-256 key is itself the claim. */
    enum key_level best = device->algorithm == KEY_P256 ? LEVEL_CARD : LEVEL_SOFTWARE;
    for (size_t index = 0; index < parsed.signature_count; index++) {
        const struct dsse_signature *signature = &parsed.signatures[index];
        struct public_key card;
        AUTO_STRINGS struct strings chain = {0};
        if (signature->card == NULL) {
            continue;
        }
        if (read_card(&parsed, signature, &card, error) < 0 ||
            json_need_strings(signature->card, "attestation", &chain, error) < 0) {
            return -1;
        }
        if (!is_endorsed(&parsed, signature, &card, device)) {
            return error_set(error, "a card signed the seal, and the device did not endorse that");
        }
        best = best == LEVEL_ATTESTED || piv_verify(&chain, &card, roots) ? LEVEL_ATTESTED
                                                                          : LEVEL_CARD;
    }
    *level = best;
    return 0;
}

static int endorse(const struct dsse *envelope, struct dsse_signature *signature,
                   const struct signer *device, struct error *error)
{
    struct public_key card;
    AUTO_STRINGS struct strings chain = {0};
    if (read_card(envelope, signature, &card, error) < 0 ||
        json_need_strings(signature->card, "attestation", &chain, error) < 0) {
        return -1;
    }
    if (chain.count > PIV_LONGEST_CHAIN) {
        return error_set(error, "an attestation holds at most %d certificates", PIV_LONGEST_CHAIN);
    }
    for (size_t index = 0; index < chain.count; index++) {
        if (strlen(chain.items[index]) > LONGEST_CERTIFICATE) {
            return error_set(error, "a certificate holds at most %d bytes", LONGEST_CERTIFICATE);
        }
    }
    /* The offer is the user's. Anything else in it could make the seal unreadable to others. */
    AUTO_FREE char *pem = public_key_to_pem(&card);
    json_release(&signature->card);
    signature->card = json_object();
    json_set_string(signature->card, "key", pem);
    json_set_strings(signature->card, "attestation", &chain);

    AUTO_FREE char *text = endorsed_text(envelope, &card);
    AUTO_BUFFER struct buffer bytes = {0};
    if (signer_sign(device, text, strlen(text), &bytes, error) < 0) {
        return -1;
    }
    AUTO_FREE char *encoded = base64_encode(bytes.data, bytes.length, BASE64_STANDARD);
    json_set_string(signature->card, "endorsement", encoded);
    return 0;
}

static int chain_length(const struct dsse_signature *signature)
{
    return cJSON_GetArraySize(json_get(signature->card, "attestation"));
}

int key_level_add_card(const char *own, const char *offered, const struct signer *device,
                       struct buffer *envelope, struct error *error)
{
    AUTO_DSSE struct dsse sealed = {0};
    AUTO_DSSE struct dsse added = {0};
    if (dsse_parse(own, strlen(own), &sealed, error) < 0 ||
        dsse_parse(offered, strlen(offered), &added, error) < 0) {
        return -1;
    }
    if (!dsse_verify(&sealed, signer_public_key(device))) {
        return error_set(error, "the seal is not this device's");
    }
    /* It is checked against the device's own payload, whatever the offer says that it signed. */
    struct dsse_signature *signature = &added.signatures[0];
    if (endorse(&sealed, signature, device, error) < 0) {
        return -1;
    }
    size_t place = 1;
    while (place < sealed.signature_count &&
           !text_equal(json_string(sealed.signatures[place].card, "key"),
                       json_string(signature->card, "key"))) {
        place++;
    }
    if (place == DSSE_MAX_SIGNATURES) {
        return error_set(error, "a seal holds at most %d signatures", DSSE_MAX_SIGNATURES);
    }
    /* Each new envelope is spooled, so signing again must not make one without end. */
    struct dsse_signature earlier = sealed.signatures[place];
    if (place == sealed.signature_count || chain_length(signature) > chain_length(&earlier)) {
        sealed.signatures[place] = *signature;
        *signature = earlier;
        sealed.signature_count += place == sealed.signature_count;
    }
    dsse_write(&sealed, envelope);
    return 0;
}
