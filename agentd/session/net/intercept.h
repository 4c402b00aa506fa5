/* Adds secret headers to one connection's requests, so that the secret never enters the sandbox. */
#pragma once

#include "agentd/session/core/confinement.h"
#include "agentd/session/net/outbound_route.h"

struct interception;

/*
 * Returns a socket that stands in for the host: it ends TLS under the session's authority, and
 * sends each request to the real host over TLS. It takes the contents of `route` and `given`.
 */
int interception_open(const struct session_confinement *confinement, const struct host_port *to,
                      struct outbound_route *route, struct secrets_given *given,
                      struct interception **interception, struct error *error);

/* Takes NULL. */
void interception_close(struct interception *interception);
