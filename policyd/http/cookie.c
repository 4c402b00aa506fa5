#include "policyd/http/cookie.h"

#include "common/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Browsers take a name with this prefix only from this very host, over HTTPS. */
#define PREFIX "__Host-chock="

char *cookie_read(const struct request *request)
{
    const char *header = request->headers[HEADER_COOKIE];
    AUTO_STRINGS struct strings cookies = {0};
    if (header != NULL && request->headers[HEADER_CONSOLE] != NULL) {
        strings_split(&cookies, header, strlen(header), ';');
    }
    for (size_t index = 0; index < cookies.count; index++) {
        const char *cookie = text_trim(cookies.items[index]);
        if (text_starts_with(cookie, PREFIX)) {
            return xstrdup(cookie + strlen(PREFIX));
        }
    }
    return NULL;
}

void cookie_set(struct request *request, const char *secret, int64_t lifetime_ms)
{
    free(request->set_cookie);
    request->set_cookie =
        xasprintf(PREFIX "%s; Max-Age=%" PRId64 "; Path=/; Secure; HttpOnly; SameSite=Strict",
                  secret, lifetime_ms / 1000);
}
