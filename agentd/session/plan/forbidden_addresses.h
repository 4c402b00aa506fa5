/* Which addresses a host name may never lead to. Nothing here does I/O. */
#pragma once

#include <ifaddrs.h>
#include <sys/socket.h>

/*
 * What is wrong with dialling an address, such as "a link-local address", or NULL if nothing is.
 * `own` lists this machine's interfaces. IPv4 addresses carried inside IPv6 ones are looked at too.
 */
const char *address_objection(const struct sockaddr *address, const struct ifaddrs *own);
