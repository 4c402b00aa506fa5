/* Calls to a policy server: JSON over HTTPS, with a token or a device's signature. */
#pragma once

#include "common/base/json.h"
#include "common/crypto/key.h"
#include "common/http/client.h"

/* Limits that both ends know. */
enum {
    API_MAX_WAIT_S = 50, /* Of a long poll: under the idle limit of common load balancers. */
    API_MAX_SEALS = 64,  /* In one batch. */
    API_SEALS_LIMIT = 4 << 20,
    API_MAX_PAGE = 500,
    API_RESPONSE_LIMIT = 32 << 20,
};

/* Where a server is, and how to recognise it. */
struct api_address {
    char *url;           /* "https://HOST[:PORT]", with no final slash. */
    struct strings pins; /* See struct http_request. */
};

#define AUTO_API_ADDRESS CLEANUP(api_address_finish)

/* Fails unless `url` has the form above. */
int api_check_url(const char *url, struct error *error);

/* These use the keys "server" and "pins" of `object`. */
int api_address_parse(const cJSON *object, struct api_address *address, struct error *error);
void api_address_write(const struct api_address *address, cJSON *object);
void api_address_finish(struct api_address *address);

/* One caller of a server. It owns nothing. */
struct api {
    struct http_client *client;
    const struct api_address *address;
    const char *token;  /* Either this, */
    const char *device; /* or these two, or none. */
    const struct signer *signer;

    /* If set, is called when the server cannot prove who it is. True means that pins changed. */
    bool (*repin)(void *context);
    void *context;
};

/*
 * POSTs `body` to a path and query, or GETs it if `body` is NULL. `*answer` is NULL after an empty
 * answer. A refusal fails with the server's reason, and `error->number` ENOENT for status 404,
 * EEXIST for 409, ERROR_SERVER_FAULT for 500 and ERROR_REVOKED for a revoked device.
 */
int api_call(const struct api *api, const char *target, const cJSON *body, cJSON **answer,
             struct error *error);

/* The pin of a SubjectPublicKeyInfo in DER. */
NEVER_NULL char *api_pin_of(const void *der, size_t length);

/* The pin of whoever answers at `url`, which proves nothing about them. It sends no request. */
int api_presented_pin(const char *url, char **pin, struct error *error);
