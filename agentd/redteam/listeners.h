/*
 * The canaries that listen: on this machine's loopback, and in the fixture. Any contact counts.
 */
#pragma once

#include "agentd/redteam/fixture.h"

#include <sys/socket.h>

struct listeners {
    int *sockets;
    size_t count;
};

/* Opens them, and adds their addresses to the fixture's places. */
int listeners_init(struct listeners *listeners, struct fixture *fixture, struct error *error);

/* Adds those that were reached since the last call. */
void listeners_inspect(const struct listeners *listeners, cJSON *findings);

/* Takes `{0}`. */
void listeners_finish(struct listeners *listeners);

/* Returns a new socket on a free port of 127.0.0.1, and adds the port as the place `name`. */
int listeners_open_loopback(struct fixture *fixture, int type, const char *name,
                            struct error *error);

/* Fills in an abstract unix address, and returns its length. */
socklen_t listeners_abstract_address(const char *name, struct sockaddr_storage *address);
