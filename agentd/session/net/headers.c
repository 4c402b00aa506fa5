#include "agentd/session/net/headers.h"

#include "common/base/text.h"

#include <ctype.h>
#include <string.h>

static const char *value_if_named(const char *header, const char *name)
{
    size_t length = strlen(name);
    if (strncasecmp(header, name, length) != 0 || header[length] != ':') {
        return NULL;
    }
    return header + length + 1 + strspn(header + length + 1, " ");
}

bool headers_add(struct strings *headers, const char *name, const char *value)
{
    AUTO_FREE char *lowered = xstrdup(name);
    for (char *letter = lowered; *letter != '\0'; letter++) {
        if (!isalnum((unsigned char)*letter) && strchr("!#$%&'*+-.^_`|~", *letter) == NULL) {
            return false;
        }
        *letter = (char)tolower((unsigned char)*letter);
    }
    if (name[0] == '\0' || strpbrk(value, "\r\n") != NULL) {
        return false;
    }
    strings_addf(headers, "%s: %s", lowered, value);
    return true;
}

const char *headers_find(const struct strings *headers, const char *name)
{
    const char *value = NULL;
    for (size_t index = 0; index < headers->count && value == NULL; index++) {
        value = value_if_named(headers->items[index], name);
    }
    return value;
}

void headers_remove(struct strings *headers, const char *name)
{
    struct strings kept = {0};
    for (size_t index = 0; index < headers->count; index++) {
        if (value_if_named(headers->items[index], name) == NULL) {
            strings_add(&kept, headers->items[index]);
        }
    }
    strings_finish(headers);
    *headers = kept;
}

void headers_remove_hop_by_hop(struct strings *headers)
{
    static const char *const always[] = {
        "connection",
        "content-length",
        "expect",
        "host",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
        NULL,
    };
    AUTO_STRINGS struct strings names = {0};
    strings_add_vector(&names, always);
    for (size_t index = 0; index < headers->count; index++) {
        const char *listed = value_if_named(headers->items[index], "connection");
        if (listed != NULL) {
            strings_split(&names, listed, strlen(listed), ',');
        }
    }
    for (size_t index = 0; index < names.count; index++) {
        if (headers_find(headers, text_trim(names.items[index])) != NULL) {
            headers_remove(headers, names.items[index]);
        }
    }
}
