#include "common/tuf/pins.h"

#include "common/base/text.h"
#include "common/crypto/random.h"
#include "common/tuf/roots.h"

#define IDENTITY_TYPE "chock.server"

enum { IDENTITY_VERSION = 1 };

int pins_vouch(const char *nonce, const char *pin, bool certified,
               const struct signer *timestamp_key, cJSON **document, struct error *error)
{
    cJSON *body = json_object();
    json_set_string(body, "_type", IDENTITY_TYPE);
    json_set_integer(body, "version", IDENTITY_VERSION);
    json_set_string(body, "nonce", nonce);
    json_set_string(body, "pin", pin);
    json_set_bool(body, "certified", certified);
    AUTO_JSON cJSON *made = tuf_document_create(body);
    if (tuf_document_sign(made, timestamp_key, error) < 0) {
        return -1;
    }
    *document = STEAL(made);
    return 0;
}

static int check_answer(const cJSON *answer, const char *root_digest, const char *nonce,
                        const cJSON **body, struct error *error)
{
    const cJSON *files = json_get(answer, "files");
    struct tuf_metadata identity = {.role = TUF_TIMESTAMP,
                                    .document = json_get(answer, "identity")};
    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    if (tuf_roots_pin_digest(&roots, files, root_digest, error) < 0 ||
        tuf_roots_follow(&roots, files, error) < 0 ||
        tuf_document_body(identity.document, IDENTITY_TYPE, body, error) < 0 ||
        json_need_version(*body, IDENTITY_VERSION, error) < 0) {
        return -1;
    }
    if (tuf_metadata_shortfall(&identity, tuf_roots_newest(&roots)) > 0 ||
        !text_equal(json_string(*body, "nonce"), nonce)) {
        return error_set(error, "the organisation's timestamp key does not vouch for this server");
    }
    return 0;
}

static bool authorities_accept(struct http_client *client, char *url)
{
    struct api_address unpinned = {.url = url};
    struct api api = {.client = client, .address = &unpinned};
    AUTO_JSON cJSON *answer = NULL;
    struct error ignored = {0};
    return api_call(&api, "/v1/health", NULL, &answer, &ignored) == 0;
}

int pins_recover(struct http_client *client, const struct api_address *address,
                 const char *root_digest, struct strings *pins, struct error *error)
{
    AUTO_FREE char *presented = NULL;
    if (api_presented_pin(address->url, &presented, error) < 0) {
        return -1;
    }
    AUTO_API_ADDRESS struct api_address stranger = {.url = xstrdup(address->url)};
    strings_add(&stranger.pins, presented);
    struct api api = {.client = client, .address = &stranger};
    AUTO_FREE char *nonce = random_hex(PINS_NONCE_DIGITS / 2);
    AUTO_FREE char *target = xasprintf("/v1/identity?nonce=%s", nonce);
    AUTO_JSON cJSON *answer = NULL;
    const cJSON *body = NULL;
    if (api_call(&api, target, NULL, &answer, error) < 0 ||
        check_answer(answer, root_digest, nonce, &body, error) < 0) {
        return -1;
    }
    if (json_is_true(body, "certified") && authorities_accept(client, address->url)) {
        return 0;
    }
    if (!text_equal(json_string(body, "pin"), presented)) {
        return error_set(error,
                         "something between here and %s shows another TLS key than the server's",
                         address->url);
    }
    strings_add(pins, presented);
    return 0;
}
