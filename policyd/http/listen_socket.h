/* The listening socket, and the address at which others reach it. */
#pragma once

#include "common/base/error.h"

/*
 * Listens on "HOST:PORT" or "[IPV6]:PORT", where port 0 picks a free one, and returns the socket.
 * `url` gets https://HOST:PORT, with this machine's name in place of a wildcard address.
 */
int listen_socket_open(const char *address, char **url, struct error *error);
