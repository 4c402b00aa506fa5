/* HTTP addresses, read one way, so that the host that is decided is the host that is dialled. */
#pragma once

#include "common/policy/host.h"

#include <stdbool.h>

enum { HTTP_URL_LIMIT = 8192 };

struct http_url {
    char *text; /* Rewritten around `host`, without a fragment. */
    struct policy_host host;
    uint16_t port;
    bool is_secure;
};

#define AUTO_HTTP_URL CLEANUP(http_url_finish)

/* Takes http and https, with no user name. `text` may be relative to `base`, which may be NULL. */
int http_url_parse(const char *text, const char *base, struct http_url *url, struct error *error);

/* "SCHEME://HOST:PORT", with brackets around an IPv6 address. */
NEVER_NULL char *http_url_origin(const struct policy_host *host, uint16_t port, bool is_secure);

void http_url_finish(struct http_url *url);
