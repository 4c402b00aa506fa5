/* The one parser of host names. Decide on, and dial, only the name that it gives back. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

enum { HOST_NAME_SIZE = 254 };

struct policy_host {
    char name[HOST_NAME_SIZE]; /* Lower case, with no final dot or brackets. */
    bool is_address;
    bool is_loopback; /* localhost, a name below it, or an address that reaches this machine. */
};

/*
 * Accepts an ASCII DNS name, a dotted-quad IPv4 address, or an IPv6 address with or without
 * brackets. Refuses every other spelling of an address, such as 0x7f.1 or 2130706433.
 */
int policy_host_parse(const char *text, struct policy_host *host, struct error *error);

/* "prefix.HOST.PORT" with the last label first. A port of 0 is left out. */
NEVER_NULL char *policy_host_action(const char *prefix, const struct policy_host *host,
                                    uint16_t port);

/* net.connect.HOST.PORT, in which every loopback host is called localhost. */
NEVER_NULL char *policy_host_connect_action(const struct policy_host *host, uint16_t port);
