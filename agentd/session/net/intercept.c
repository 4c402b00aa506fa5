#include "agentd/session/net/intercept.h"

#include "agentd/session/net/http_proxy.h"
#include "common/base/file.h"
#include "common/base/redact.h"
#include "common/base/text.h"
#include "common/http/url.h"

#include <stdlib.h>
#include <string.h>

enum {
    REQUEST_LIMIT = 64 << 20,
    ANSWER_LIMIT = 512 << 20,
    TIMEOUT_MS = 30 * 60 * 1000,
    IDLE_MS = 2 * 60 * 1000,
};

struct interception {
    struct host_port to;
    struct outbound_route route;
    struct secrets_given given;
    const struct strings *secrets;
    struct buffer identity;
    struct http_proxy *proxy;
};

static bool has_name(const char *header, const char *other)
{
    return strncasecmp(header, other, strcspn(other, ":") + 1) == 0;
}

/* An answer that is compressed or cut into ranges could carry the secret past the redaction. */
static void rewrite_headers(const struct strings *secret, struct strings *headers)
{
    struct strings kept = {0};
    for (size_t index = 0; index < headers->count; index++) {
        const char *header = headers->items[index];
        bool dropped = has_name(header, "accept-encoding:") || has_name(header, "range:");
        for (size_t ours = 0; ours < secret->count; ours++) {
            dropped = dropped || has_name(header, secret->items[ours]);
        }
        if (!dropped) {
            strings_add(&kept, header);
        }
    }
    strings_add(&kept, "accept-encoding: identity");
    strings_add_vector(&kept, strings_vector(secret));
    strings_finish(headers);
    *headers = kept;
}

static bool admit(struct http_proxy_exchange *exchange)
{
    const struct interception *interception = exchange->context;
    struct error malformed = {0};
    AUTO_FREE char *claimed = xasprintf("https://%s/", exchange->host);
    AUTO_HTTP_URL struct http_url url = {0};
    if (http_url_parse(claimed, NULL, &url, &malformed) < 0 ||
        !text_equal(url.host.name, interception->to.host.name)) {
        http_proxy_refuse(exchange, 421, "chock: this connection is for another host");
        return false;
    }
    if (strcasecmp(exchange->method, "TRACE") == 0 || strcasecmp(exchange->method, "TRACK") == 0) {
        http_proxy_refuse(exchange, 405, "chock: this method would echo the secret");
        return false;
    }
    AUTO_FREE char *origin = http_url_origin(&interception->to.host, interception->to.port, true);
    exchange->url = xasprintf("%s%s", origin, exchange->target);
    exchange->upstream = outbound_route_request(&interception->route);
    exchange->upstream.response_limit = ANSWER_LIMIT;
    exchange->upstream.timeout_ms = TIMEOUT_MS;
    exchange->upstream.idle_ms = IDLE_MS;
    rewrite_headers(&interception->given.headers, &exchange->headers);
    return true;
}

static void conclude(struct http_proxy_exchange *exchange, const struct error *failure,
                     struct buffer *out)
{
    (void)failure;
    (void)out;
    const struct interception *interception = exchange->context;
    struct http_response *answer = &exchange->answer;
    redact_bytes(interception->secrets, answer->body.data, answer->body.length);
    for (size_t index = 0; index < answer->headers.count; index++) {
        char *header = answer->headers.items[index];
        redact_bytes(interception->secrets, header, strlen(header));
    }
}

int interception_open(const struct session_confinement *confinement, const struct host_port *to,
                      struct outbound_route *route, struct secrets_given *given,
                      struct interception **interception, struct error *error)
{
    struct interception *opened = xmalloc(sizeof(*opened));
    *opened =
        (struct interception){*to, *route, *given, secrets_values(confinement->secrets), {0}, NULL};
    *route = (struct outbound_route){0};
    *given = (struct secrets_given){0};
    int result = authority_issue(confinement->authority, &to->host, &opened->identity, error);
    struct http_proxy_settings settings = {
        .admit = admit,
        .conclude = conclude,
        .context = opened,
        .body_limit = REQUEST_LIMIT,
        .certificate = opened->identity.data,
        .key = opened->identity.data,
    };
    int ends[2] = {-1, -1};
    if (result < 0 || http_proxy_create(&settings, -1, &opened->proxy, error) < 0 ||
        channel_pair(ends, error) < 0 || http_proxy_serve(opened->proxy, ends[1], error) < 0) {
        fd_close(&ends[0]);
        interception_close(opened);
        return -1;
    }
    *interception = opened;
    return ends[0];
}

void interception_close(struct interception *interception)
{
    if (interception != NULL) {
        http_proxy_release(&interception->proxy);
        buffer_finish(&interception->identity);
        secrets_given_finish(&interception->given);
        outbound_route_finish(&interception->route);
        free(interception);
    }
}
