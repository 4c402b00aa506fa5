#include "agentd/provider/endpoint.h"

#include "common/base/text.h"
#include "common/http/proxy.h"
#include "common/policy/host.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <string.h>

static void release_url(CURLU **url)
{
    curl_url_cleanup(*url);
}

/* "" for a part that is absent. */
static char *part_of(CURLU *url, CURLUPart part)
{
    char *found = NULL;
    curl_url_get(url, part, &found, CURLU_DEFAULT_PORT);
    char *copy = xstrdup(found != NULL ? found : "");
    curl_free(found);
    return copy;
}

int endpoint_parse(const char *url, struct endpoint *endpoint, struct error *error)
{
    CLEANUP(release_url) CURLU *parsed = memory_required(curl_url());
    bool is_secure = text_starts_with(url, "https://");
    if ((!is_secure && !text_starts_with(url, "http://")) ||
        curl_url_set(parsed, CURLUPART_URL, url, 0) != CURLUE_OK) {
        return error_set(error, "the base URL must be like https://models.example.com/v1");
    }
    AUTO_FREE char *name = part_of(parsed, CURLUPART_HOST);
    AUTO_FREE char *digits = part_of(parsed, CURLUPART_PORT);
    AUTO_FREE char *path = part_of(parsed, CURLUPART_PATH);
    AUTO_FREE char *user = part_of(parsed, CURLUPART_USER);
    AUTO_FREE char *password = part_of(parsed, CURLUPART_PASSWORD);
    if (user[0] != '\0' || password[0] != '\0' || strpbrk(url, "?#") != NULL) {
        return error_set(error, "the base URL cannot hold a user, password, query or fragment");
    }
    struct policy_host host = {0};
    uint64_t port = 0;
    if (!text_parse_unsigned(digits, UINT16_MAX, &port) || port == 0) {
        return error_set(error, "the base URL's port must be from 1 to 65535");
    }
    if (policy_host_parse(name, &host, error) < 0) {
        return error_wrap(error, "the base URL");
    }
    while (text_ends_with(path, "/")) {
        path[strlen(path) - 1] = '\0';
    }
    bool brackets = strchr(host.name, ':') != NULL;
    *endpoint = (struct endpoint){
        .base_url = xasprintf("%s://%s%s%s:%u%s", is_secure ? "https" : "http", brackets ? "[" : "",
                              host.name, brackets ? "]" : "", (unsigned)port, path),
        .action = policy_host_action("model.endpoint", &host, (uint16_t)port),
        .proxy = http_proxy_for(host.name, (uint16_t)port, is_secure),
        .is_exposed = !is_secure && !host.is_loopback,
    };
    return 0;
}

void endpoint_finish(struct endpoint *endpoint)
{
    free(endpoint->base_url);
    free(endpoint->action);
    free(endpoint->proxy);
    *endpoint = (struct endpoint){0};
}
