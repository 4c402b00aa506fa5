#include "common/http/url.h"

#include "common/base/text.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

static void release(CURLU **handle)
{
    curl_url_cleanup(*handle);
}

/* NULL if the address has no such part. */
static char *part(CURLU *handle, CURLUPart which)
{
    char *found = NULL;
    curl_url_get(handle, which, &found, CURLU_DEFAULT_PORT);
    char *copy = found != NULL ? xstrdup(found) : NULL;
    curl_free(found);
    return copy;
}

char *http_url_origin(const struct policy_host *host, uint16_t port, bool is_secure)
{
    bool is_v6 = strchr(host->name, ':') != NULL;
    return xasprintf("%s://%s%s%s:%u", is_secure ? "https" : "http", is_v6 ? "[" : "", host->name,
                     is_v6 ? "]" : "", port);
}

int http_url_parse(const char *text, const char *base, struct http_url *url, struct error *error)
{
    CLEANUP(release) CURLU *handle = memory_required(curl_url());
    if (strlen(text) > HTTP_URL_LIMIT) {
        return error_set(error, "the URL is longer than %d bytes", HTTP_URL_LIMIT);
    }
    if ((base != NULL && curl_url_set(handle, CURLUPART_URL, base, 0) != CURLUE_OK) ||
        curl_url_set(handle, CURLUPART_URL, text, CURLU_DISALLOW_USER) != CURLUE_OK) {
        return error_set(error,
                         "expected a URL such as https://example.com/page, with no user name");
    }
    AUTO_FREE char *scheme = part(handle, CURLUPART_SCHEME);
    AUTO_FREE char *host = part(handle, CURLUPART_HOST);
    AUTO_FREE char *port = part(handle, CURLUPART_PORT);
    AUTO_FREE char *path = part(handle, CURLUPART_PATH);
    AUTO_FREE char *query = part(handle, CURLUPART_QUERY);
    struct http_url parsed = {.is_secure = text_equal(scheme, "https")};
    uint64_t number = 0;
    if ((!parsed.is_secure && !text_equal(scheme, "http")) || host == NULL || port == NULL ||
        path == NULL) {
        return error_set(error, "only http and https URLs can be used");
    }
    if (!text_parse_unsigned(port, UINT16_MAX, &number) || number == 0) {
        return error_set(error, "the port must be from 1 to 65535");
    }
    if (policy_host_parse(host, &parsed.host, error) < 0) {
        return -1;
    }
    parsed.port = (uint16_t)number;
    AUTO_FREE char *origin = http_url_origin(&parsed.host, parsed.port, parsed.is_secure);
    parsed.text =
        xasprintf("%s%s%s%s", origin, path, query != NULL ? "?" : "", query != NULL ? query : "");
    *url = parsed;
    return 0;
}

void http_url_finish(struct http_url *url)
{
    free(STEAL(url->text));
}
