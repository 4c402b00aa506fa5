/* The way out to a host that the gate has permitted. Only this module looks such a name up. */
#pragma once

#include "agentd/session/gate/gate.h"
#include "common/http/client.h"
#include "common/policy/host.h"

struct host_port {
    struct policy_host host;
    uint16_t port;
};

struct outbound_route {
    char *proxy;  /* The company's, or NULL. */
    char *pinned; /* "HOST:PORT:ADDRESS,..." for libcurl; NULL if only the proxy can resolve it. */
};

#define AUTO_OUTBOUND_ROUTE CLEANUP(outbound_route_finish)

/* The `object` of a gate_request for a way to this host and port. */
NEVER_NULL char *outbound_route_object(const struct host_port *to);

/*
 * Resolves the name, for a permit of `action` with that object. If any of its addresses is one that
 * no name may lead to, that is an error whose kind is ERROR_BLOCKED.
 */
int outbound_route_find(const struct permit *permit, const char *action, const struct host_port *to,
                        struct outbound_route *route, struct error *error);

/* Returns a blocking socket connected along the route. Gives up once `stop` is readable. */
int outbound_route_dial(const struct outbound_route *route, const struct host_port *to, int stop,
                        struct error *error);

/* An HTTP request that goes along the route, and borrows from it. */
struct http_request outbound_route_request(const struct outbound_route *route);

/* A "connection" event, with the failure if there was one. */
NEVER_NULL cJSON *outbound_route_event(const char *action, const struct error *failure);

void outbound_route_finish(struct outbound_route *route);
