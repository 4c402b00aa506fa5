#include "common/policy/host.h"

#include "common/base/strings.h"
#include "common/base/text.h"

#include <arpa/inet.h>
#include <string.h>

enum { LONGEST_LABEL = 63 };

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
    static const struct policy_host localhost = {.name = "localhost", .is_loopback = true};
    return policy_host_action("net.connect", host->is_loopback ? &localhost : host, port);
}
