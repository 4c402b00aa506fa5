#include "common/http/proxy.h"

#include "common/base/strings.h"
#include "common/base/text.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

static const char *variable(const char *lower, const char *upper)
{
    const char *value = getenv(lower);
    value = value != NULL && value[0] != '\0' ? value : getenv(upper);
    return value != NULL && value[0] != '\0' ? value : NULL;
}

static bool in_range(const char *host, const char *entry)
{
    const char *slash = strchr(entry, '/');
    AUTO_FREE char *network = xstrndup(entry, strcspn(entry, "/"));
    struct in_addr address;
    struct in_addr base;
    uint64_t bits = 0;
    return slash != NULL && text_parse_unsigned(slash + 1, 32, &bits) &&
           inet_pton(AF_INET, host, &address) == 1 && inet_pton(AF_INET, network, &base) == 1 &&
           (uint64_t)ntohl(address.s_addr ^ base.s_addr) >> (32 - bits) == 0;
}

static bool is_below(const char *host, const char *entry)
{
    entry += strspn(entry, "*.");
    size_t length = strlen(host);
    size_t suffix = strlen(entry);
    return suffix > 0 && suffix <= length && strcasecmp(host + length - suffix, entry) == 0 &&
           (suffix == length || host[length - suffix - 1] == '.');
}

char *http_proxy_for(const char *host, uint16_t port, bool secure)
{
    const char *proxy =
        secure ? variable("https_proxy", "HTTPS_PROXY") : variable("http_proxy", "HTTP_PROXY");
    proxy = proxy != NULL ? proxy : variable("all_proxy", "ALL_PROXY");
    const char *exceptions = variable("no_proxy", "NO_PROXY");
    AUTO_FREE char *direct =
        xasprintf("localhost,127.0.0.0/8,::1,%s", exceptions != NULL ? exceptions : "");
    AUTO_FREE char *with_port = xasprintf("%s:%u", host, port);
    AUTO_STRINGS struct strings entries = {0};
    strings_split(&entries, direct, strlen(direct), ',');
    for (size_t index = 0; index < entries.count && proxy != NULL; index++) {
        const char *entry = text_trim(entries.items[index]);
        if (text_equal(entry, "*") || is_below(host, entry) || is_below(with_port, entry) ||
            in_range(host, entry)) {
            proxy = NULL;
        }
    }
    return proxy != NULL ? xstrdup(proxy) : NULL;
}
