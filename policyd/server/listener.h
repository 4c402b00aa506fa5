/* HTTPS through libmicrohttpd: connections in, requests to the dispatcher, answers out. */
#pragma once

#include "policyd/server/identity.h"
#include "policyd/server/server.h"

struct listener;

/* Takes the listening socket. `identity` must outlive the listener. */
int listener_start(struct server *server, int socket, const struct identity *identity,
                   struct listener **listener, struct error *error);

/* Stops the server's dispatcher, closes every connection, and sets `*listener` to NULL. */
void listener_release(struct listener **listener);
