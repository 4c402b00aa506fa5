#include "common/http/api.h"

#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/cli/activity.h"
#include "common/http/proxy.h"
#include "common/http/signature.h"
#include "common/http/url.h"

#include <curl/curl.h>
#include <errno.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SCHEME "https://"

enum {
    AUTHORITY_LIMIT = 261,
    MAX_PINS = 8,
    MAX_RATE_WAITS = 5,
    HANDSHAKE_TIMEOUT_S = 10,
    TIMEOUT_MS = (API_MAX_WAIT_S + 40) * 1000,
};

int api_check_url(const char *url, struct error *error)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]";
    const char *authority = text_starts_with(url, SCHEME) ? url + strlen(SCHEME) : "";
    size_t length = strspn(authority, allowed);
    if (length == 0 || length > AUTHORITY_LIMIT || authority[length] != '\0') {
        return error_set(error, "'%s' is no server address: expected " SCHEME "HOST[:PORT]", url);
    }
    return 0;
}

static int check_pins(const struct strings *pins, struct error *error)
{
    if (pins->count > MAX_PINS) {
        return error_set(error, "a server has at most %d pins", MAX_PINS);
    }
    for (size_t index = 0; index < pins->count; index++) {
        AUTO_BUFFER struct buffer digest = {0};
        if (!base64_decode(pins->items[index], BASE64_STANDARD, &digest) ||
            digest.length != SHA256_SIZE) {
            return error_set(error, "a pin must be a SHA-256 digest in base64");
        }
    }
    return 0;
}

int api_address_parse(const cJSON *object, struct api_address *address, struct error *error)
{
    const char *url = NULL;
    struct api_address parsed = {0};
    if (json_need_string(object, "server", &url, error) < 0 || api_check_url(url, error) < 0 ||
        json_need_strings(object, "pins", &parsed.pins, error) < 0 ||
        check_pins(&parsed.pins, error) < 0) {
        api_address_finish(&parsed);
        return -1;
    }
    parsed.url = xstrdup(url);
    *address = parsed;
    return 0;
}

void api_address_write(const struct api_address *address, cJSON *object)
{
    json_set_string(object, "server", address->url);
    json_set_strings(object, "pins", &address->pins);
}

void api_address_finish(struct api_address *address)
{
    free(STEAL(address->url));
    strings_finish(&address->pins);
}

static int add_credentials(const struct api *api, const char *target,
                           const struct http_request *request, struct strings *headers,
                           struct error *error)
{
    if (api->token != NULL) {
        strings_addf(headers, "Authorization: Bearer %s", api->token);
    }
    if (api->signer == NULL) {
        return 0;
    }
    AUTO_FREE char *digest =
        http_content_digest(request->body != NULL ? request->body : "", request->body_length);
    struct http_signed_parts parts = {
        .method = request->method,
        .authority = api->address->url + strlen(SCHEME),
        .target = target,
        .content_digest = digest,
    };
    return http_signature_add(&parts, api->signer, api->device, clock_now_ms(), headers, error);
}

static int read_answer(const struct api *api, const struct http_response *response, cJSON **answer,
                       struct error *error)
{
    const struct buffer *body = &response->body;
    if (response->status == 204) {
        *answer = NULL;
        return 0;
    }
    if (response->status == 200) {
        if (json_parse(buffer_text(body), body->length, answer, error) < 0) {
            return error_wrap(error, "the answer of %s is not JSON", api->address->url);
        }
        return 0;
    }
    AUTO_JSON cJSON *refusal = NULL;
    json_parse(buffer_text(body), body->length, &refusal, error);
    const char *reason = json_string(refusal, "error");
    if (reason != NULL) {
        error_set(error, "the server says: %.1000s", reason);
    } else {
        error_set(error, "%s answered with HTTP status %ld", api->address->url, response->status);
    }
    if (response->status == 401 && api->token != NULL) {
        error_advise(error,
                     "An admin can make one with 'chockctl tokens create', for --token-file");
    }
    if (response->status == 404 || response->status == 409) {
        error->number = response->status == 404 ? ENOENT : EEXIST;
    } else if (response->status == 403 && json_is_true(refusal, "revoked")) {
        error->kind = ERROR_REVOKED;
    } else if (response->status == 500) {
        error->kind = ERROR_SERVER_FAULT;
    }
    return -1;
}

/* A person's command waits out the rate limit. A device has a back-off of its own. */
static int send_request(const struct api *api, const struct http_request *request,
                        struct http_response *response, struct error *error)
{
    AUTO_ACTIVITY struct activity activity = {0};
    if (api->token != NULL) {
        activity_start(&activity, "waiting for %s", api->address->url);
    }
    int result = http_client_send(api->client, request, response, error);
    if (result < 0 && error->kind == ERROR_UNTRUSTED_SERVER && api->repin != NULL &&
        api->repin(api->context)) {
        error_clear(error);
        result = http_client_send(api->client, request, response, error);
    }
    for (int waits = 0;
         result == 0 && response->status == 429 && api->token != NULL && waits < MAX_RATE_WAITS;
         waits++) {
        http_response_finish(response);
        sleep(1);
        result = http_client_send(api->client, request, response, error);
    }
    return result;
}

int api_call(const struct api *api, const char *target, const cJSON *body, cJSON **answer,
             struct error *error)
{
    AUTO_STRINGS struct strings headers = {0};
    AUTO_BUFFER struct buffer text = {0};
    if (body != NULL) {
        json_write(&text, body);
        strings_add(&headers, "Content-Type: application/json");
    }
    AUTO_FREE char *url = xasprintf("%s%s", api->address->url, target);
    struct http_request request = {
        .url = url,
        .method = body != NULL ? "POST" : "GET",
        .headers = &headers,
        .body = text.data,
        .body_length = text.length,
        .pins = &api->address->pins,
        .response_limit = API_RESPONSE_LIMIT,
        .timeout_ms = TIMEOUT_MS,
    };
    if (add_credentials(api, target, &request, &headers, error) < 0) {
        return -1;
    }
    AUTO_HTTP_RESPONSE struct http_response response = {0};
    if (send_request(api, &request, &response, error) < 0) {
        error_wrap(error, "cannot reach %s", api->address->url);
        if (api->token == NULL) {
            return -1;
        }
        return error_advise(
            error, error->kind == ERROR_UNTRUSTED_SERVER
                       ? "If it has a new key, get the pin from whoever runs it, and give --pin"
                       : "Check that chock-policyd runs there, or give --server");
    }
    return read_answer(api, &response, answer, error);
}

char *api_pin_of(const void *der, size_t length)
{
    uint8_t digest[SHA256_SIZE];
    sha256(der, length, digest);
    return base64_encode(digest, sizeof(digest), BASE64_STANDARD);
}

/* NULL unless the text is a certificate. */
static char *pin_of_certificate(const char *pem)
{
    BIO *memory = memory_required(BIO_new_mem_buf(pem, -1));
    X509 *certificate = PEM_read_bio_X509(memory, NULL, NULL, NULL);
    unsigned char *der = NULL;
    int length = certificate != NULL ? i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &der) : 0;
    char *pin = length > 0 ? api_pin_of(der, (size_t)length) : NULL;
    OPENSSL_free(der);
    X509_free(certificate);
    BIO_free(memory);
    return pin;
}

int api_presented_pin(const char *url, char **pin, struct error *error)
{
    AUTO_HTTP_URL struct http_url parsed = {0};
    if (http_url_parse(url, NULL, &parsed, error) < 0) {
        return -1;
    }
    AUTO_FREE char *proxy = http_proxy_for(parsed.host.name, parsed.port, true);
    CURL *easy = memory_required(curl_easy_init());
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PROXY, proxy != NULL ? proxy : "");
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT, (long)HANDSHAKE_TIMEOUT_S);
    curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(easy, CURLOPT_CERTINFO, 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
    struct curl_certinfo *chain = NULL;
    char *found = NULL;
    if (curl_easy_perform(easy) == CURLE_OK &&
        curl_easy_getinfo(easy, CURLINFO_CERTINFO, &chain) == CURLE_OK && chain->num_of_certs > 0) {
        for (struct curl_slist *field = chain->certinfo[0]; field != NULL; field = field->next) {
            if (found == NULL && text_starts_with(field->data, "Cert:")) {
                found = pin_of_certificate(field->data + strlen("Cert:"));
            }
        }
    }
    curl_easy_cleanup(easy);
    if (found == NULL) {
        return error_set(error, "%s shows no certificate", url);
    }
    *pin = found;
    return 0;
}
