#include "agentd/session/model/endpoint.h"

#include "common/base/text.h"
#include "common/http/proxy.h"
#include "common/http/url.h"

#include <stdlib.h>
#include <string.h>

int endpoint_parse(const char *url, struct endpoint *endpoint, struct error *error)
{
    AUTO_HTTP_URL struct http_url parsed = {0};
    if (!text_starts_with(url, "https://") && !text_starts_with(url, "http://")) {
        return error_set(error, "the base URL must be like https://models.example.com/v1");
    }
    const char *authority = strstr(url, "//") + 2;
    if (authority[strcspn(authority, "/@")] == '@' || strpbrk(url, "?#") != NULL) {
        return error_set(error, "the base URL cannot hold a user, password, query or fragment");
    }
    if (http_url_parse(url, NULL, &parsed, error) < 0) {
        return error_wrap(error, "the base URL");
    }
    while (text_ends_with(parsed.text, "/")) {
        parsed.text[strlen(parsed.text) - 1] = '\0';
    }
    *endpoint = (struct endpoint){
        .base_url = STEAL(parsed.text),
        .action = policy_host_action("model.endpoint", &parsed.host, parsed.port),
        .proxy = http_proxy_for(parsed.host.name, parsed.port, parsed.is_secure),
        .is_exposed = !parsed.is_secure && !parsed.host.is_loopback,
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
