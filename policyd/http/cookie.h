/*
 * The console's cookie. It counts only beside the header X-Chock-Console, which a page of another
 * origin cannot send, because this server answers no CORS preflight.
 */
#pragma once

#include "policyd/http/request.h"

#define CONSOLE_HEADER "X-Chock-Console"

/* The cookie's secret, on the heap, or NULL if the request has none or lacks the header. */
char *cookie_read(const struct request *request);

/* Has the answer set the cookie. An empty secret with no lifetime removes it. */
void cookie_set(struct request *request, const char *secret, int64_t lifetime_ms);
