/* HTTPS through libmicrohttpd: connections in, requests to the dispatcher, answers out. */
#pragma once

#include "policyd/http/server.h"
#include "policyd/http/tls_identity.h"

enum { LISTENER_MAX_CONNECTIONS = 40000 }; /* A device holds one, and briefly one for its seals. */

struct listener_limits {
    uint64_t connections;
    uint64_t per_address; /* 0 for none. */
    uint64_t idle_s;
};

struct listener;

/* Takes the listening socket. `identity` must outlive the listener. */
int listener_start(struct server *server, int socket, const struct tls_identity *identity,
                   const struct listener_limits *limits, struct listener **listener,
                   struct error *error);

/* Closes the connections of clients that are too slow. Call it at least once a second. */
void listener_close_late(struct listener *listener);

/* Stops the server's dispatcher, lets answers go out, closes all, and sets `*listener` to NULL. */
void listener_release(struct listener **listener);
