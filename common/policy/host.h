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

/* Reads labels that come last first. False unless policy_host_action would give just those. */
bool policy_host_from_labels(const char *labels, size_t length, struct policy_host *host);

/* What a rule's .host names. */
struct policy_hosts {
    struct policy_host host; /* Any loopback host is localhost. For "*", the name is empty. */
    bool with_subdomains;
    uint16_t port; /* 0 for any. */
};

/* Accepts "HOST", "*.HOST" or "*", each with an optional ":PORT". */
int policy_hosts_parse(const char *text, struct policy_hosts *hosts, struct error *error);

/*
 * The host and port of a URL, for naming them in a rule. Only http, https and ssh have a port that
 * goes without saying. To dial a URL, read it with common/http/url.h.
 */
int policy_hosts_from_url(const char *url, struct policy_hosts *hosts, struct error *error);

/* The text that policy_hosts_parse reads as these. */
NEVER_NULL char *policy_hosts_text(const struct policy_hosts *hosts);

/* The nearest action of a family. Subdomains with a port give "FAMILY.HOST.*.PORT", for display. */
NEVER_NULL char *policy_hosts_action(const char *family, const struct policy_hosts *hosts);

/* "prefix.HOST.PORT" with the last label first. A port of 0 is left out. */
NEVER_NULL char *policy_host_action(const char *prefix, const struct policy_host *host,
                                    uint16_t port);

/* net.connect.HOST.PORT, in which every loopback host is called localhost. */
NEVER_NULL char *policy_host_connect_action(const struct policy_host *host, uint16_t port);
