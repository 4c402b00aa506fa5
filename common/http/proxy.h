/* The company's proxy, from the variables that other tools read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * The proxy's URL for a host, on the heap, or NULL to connect directly. It is https_proxy if
 * `secure` and http_proxy if not, or else all_proxy, in either case of letters. Loopback hosts, and
 * those that no_proxy names by suffix, address, range or "*", are always direct.
 */
char *http_proxy_for(const char *host, uint16_t port, bool secure);
