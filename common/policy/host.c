#include "common/policy/host.h"

#include "common/base/strings.h"
#include "common/base/text.h"
#include "common/policy/action.h"

#include <arpa/inet.h>
#include <string.h>

enum { LONGEST_LABEL = 63 };

static const struct policy_host localhost = {.name = "localhost", .is_loopback = true};

static void set_ipv4(const uint8_t address[4], struct policy_host *host)
{
    inet_ntop(AF_INET, address, host->name, sizeof(host->name));
    host->is_address = true;
    host->is_loopback = address[0] == 127 || address[0] == 0;
}

static bool parse_address(const char *text, struct policy_host *host)
{
    uint8_t ipv4[4];
    if (inet_pton(AF_INET, text, ipv4) == 1) {
        set_ipv4(ipv4, host);
        return true;
    }
    bool bracketed = text[0] == '[' && text_ends_with(text, "]");
    AUTO_FREE char *bare = bracketed ? xstrndup(text + 1, strlen(text) - 2) : xstrdup(text);
    struct in6_addr ipv6;
    if (inet_pton(AF_INET6, bare, &ipv6) != 1) {
        return false;
    }
    if (IN6_IS_ADDR_V4MAPPED(&ipv6)) {
        set_ipv4(&ipv6.s6_addr[12], host);
        return true;
    }
    inet_ntop(AF_INET6, &ipv6, host->name, sizeof(host->name));
    host->is_address = true;
    host->is_loopback = IN6_IS_ADDR_LOOPBACK(&ipv6) || IN6_IS_ADDR_UNSPECIFIED(&ipv6);
    /* The obsolete ::1.2.3.4 form prints with dots, which would read as labels. */
    return strchr(host->name, '.') == NULL;
}

/* What is wrong with a lower-case name, or NULL. */
static const char *name_fault(const char *name)
{
    for (const char *label = name;;) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-_");
        if (label[length] != '.' && label[length] != '\0') {
            return "it may hold only ASCII letters, digits, '-', '_' and dots";
        }
        if (length == 0 || length > LONGEST_LABEL) {
            return "each label needs 1 to 63 characters";
        }
        if (label[0] == '-' || label[length - 1] == '-') {
            return "a label cannot start or end with '-'";
        }
        if (label[length] == '\0') {
            /* Resolvers read 127.1 and 0x7f000001 as addresses. */
            bool numeric = strspn(label, "0123456789") == length || text_starts_with(label, "0x");
            return numeric ? "an IPv4 address must be four plain decimal numbers" : NULL;
        }
        label += length + 1;
    }
}

int policy_host_parse(const char *text, struct policy_host *host, struct error *error)
{
    struct policy_host parsed = {0};
    if (parse_address(text, &parsed)) {
        *host = parsed;
        return 0;
    }
    parsed = (struct policy_host){0};
    size_t length = strlen(text) - (text_ends_with(text, ".") ? 1 : 0);
    if (length >= sizeof(parsed.name)) {
        return error_set(error, "a host name is longer than %zu bytes", sizeof(parsed.name) - 1);
    }
    for (size_t index = 0; index < length; index++) {
        bool upper = text[index] >= 'A' && text[index] <= 'Z';
        parsed.name[index] = (char)(upper ? text[index] | 0x20 : text[index]);
    }
    const char *fault = name_fault(parsed.name);
    if (fault != NULL) {
        return error_set(error, "'%s' is not a host name: %s", text, fault);
    }
    parsed.is_loopback =
        text_equal(parsed.name, "localhost") || text_ends_with(parsed.name, ".localhost");
    *host = parsed;
    return 0;
}

bool policy_host_from_labels(const char *labels, size_t length, struct policy_host *host)
{
    char name[HOST_NAME_SIZE];
    if (length >= sizeof(name)) {
        return false;
    }
    for (size_t start = 0, end = 0; start <= length; start = ++end) {
        while (end < length && labels[end] != '.') {
            end++;
        }
        memcpy(name + length - end, labels + start, end - start);
        name[length - start] = start > 0 ? '.' : '\0';
    }
    struct error ignored;
    return policy_host_parse(name, host, &ignored) == 0 && text_equal(host->name, name);
}

/* Cuts any ":PORT" off the text. The colons of an IPv6 address without brackets are no port. */
static int take_port(char *text, uint16_t *port, struct error *error)
{
    char *colon = strrchr(text, ':');
    if (colon == NULL || (colon != strchr(text, ':') && colon[-1] != ']')) {
        return 0;
    }
    uint64_t number = 0;
    if (!text_parse_unsigned(colon + 1, UINT16_MAX, &number) || number == 0) {
        return error_set(error,
                         "in '%.200s', the port must be a number from 1 to 65535. For any "
                         "port, leave it out",
                         text);
    }
    *colon = '\0';
    *port = (uint16_t)number;
    return 0;
}

static int refuse_url(const char *text, struct error *error)
{
    struct policy_hosts meant;
    bool has_scheme = strstr(text, "://") != NULL;
    AUTO_FREE char *url = xasprintf("%s%s", has_scheme ? "" : "any://", text);
    if (policy_hosts_from_url(url, &meant, error) < 0) {
        return -1;
    }
    /* 0.0.0.0 and 127.0.0.0 have become localhost by now. */
    if (!has_scheme && (meant.host.is_address ||
                        (meant.host.is_loopback && !text_starts_with(text, "localhost")))) {
        return error_set(
            error,
            "'%.200s' is not one address, and a rule cannot name a range. \"*\" is every host",
            text);
    }
    meant.port = meant.port == 80 || meant.port == 443 ? 0 : meant.port;
    AUTO_FREE char *better = policy_hosts_text(&meant);
    return error_set(error, "'%.200s' is a URL, and a rule covers the whole host. Write \"%s\"",
                     text, better);
}

int policy_hosts_parse(const char *text, struct policy_hosts *hosts, struct error *error)
{
    struct policy_hosts parsed = {0};
    AUTO_FREE char *name = xstrdup(text);
    if (strchr(text, '/') != NULL) {
        return refuse_url(text, error);
    }
    if (take_port(name, &parsed.port, error) < 0) {
        return -1;
    }
    parsed.with_subdomains = text_starts_with(name, "*.") || text_equal(name, "*");
    const char *domain = name + (text_starts_with(name, "*.") ? 2 : 0);
    if (!text_equal(name, "*") && (domain[0] == '.' || strchr(domain, '*') != NULL)) {
        return error_set(error,
                         "'%.200s' is not a host. A domain with all the hosts below it is "
                         "written like \"*.example.com\"",
                         text);
    }
    if (!text_equal(name, "*") && policy_host_parse(domain, &parsed.host, error) < 0) {
        return -1;
    }
    if (parsed.with_subdomains && parsed.host.is_address) {
        return error_set(error, "in '%.200s', an address has no hosts below it", text);
    }
    if (parsed.host.is_loopback) {
        parsed = (struct policy_hosts){localhost, false, parsed.port};
    }
    *hosts = parsed;
    return 0;
}

int policy_hosts_from_url(const char *url, struct policy_hosts *hosts, struct error *error)
{
    static const struct {
        const char *start;
        uint16_t port;
    } schemes[] = {{"https://", 443}, {"http://", 80}, {"ssh://", 22}};
    const char *start = strstr(url, "://");
    if (start == NULL) {
        return error_set(error, "'%.200s' is not a URL", url);
    }
    start += strlen("://");
    AUTO_FREE char *authority = xstrndup(start, strcspn(start, "/?#"));
    const char *at = strrchr(authority, '@');
    if (policy_hosts_parse(at != NULL ? at + 1 : authority, hosts, error) < 0) {
        return -1;
    }
    for (size_t index = 0; hosts->port == 0 && index < ARRAY_LENGTH(schemes); index++) {
        if (strncasecmp(url, schemes[index].start, strlen(schemes[index].start)) == 0) {
            hosts->port = schemes[index].port;
        }
    }
    return 0;
}

char *policy_hosts_text(const struct policy_hosts *hosts)
{
    const char *name = hosts->host.name;
    struct buffer text = {0};
    if (hosts->with_subdomains) {
        buffer_append_text(&text, name[0] != '\0' ? "*." : "*");
    }
    buffer_printf(&text, strchr(name, ':') != NULL ? "[%s]" : "%s", name);
    if (hosts->port != 0) {
        buffer_printf(&text, ":%u", hosts->port);
    }
    return buffer_steal(&text);
}

char *policy_hosts_action(const char *family, const struct policy_hosts *hosts)
{
    AUTO_FREE char *name = policy_host_action(family, &hosts->host, 0);
    /* Final digits would be read as a port. */
    bool needs_star = hosts->with_subdomains || (hosts->port == 0 && action_ends_in_digits(name) &&
                                                 !text_equal(family, ACTION_FETCH));
    const char *star = needs_star ? ".*" : "";
    return hosts->port != 0 ? xasprintf("%s%s.%u", name, star, hosts->port)
                            : xasprintf("%s%s", name, star);
}

char *policy_host_action(const char *prefix, const struct policy_host *host, uint16_t port)
{
    AUTO_STRINGS struct strings labels = {0};
    strings_split(&labels, host->name, strlen(host->name), '.');
    struct buffer action = {0};
    buffer_append_text(&action, prefix);
    for (size_t index = labels.count; index > 0; index--) {
        buffer_printf(&action, ".%s", labels.items[index - 1]);
    }
    if (port != 0) {
        buffer_printf(&action, ".%u", port);
    }
    return buffer_steal(&action);
}

char *policy_host_connect_action(const struct policy_host *host, uint16_t port)
{
    return policy_host_action(ACTION_CONNECT, host->is_loopback ? &localhost : host, port);
}
