/* Carries bytes both ways between two connected, blocking sockets. */
#pragma once

#include "common/base/error.h"
#include "common/policy/host.h"

#include <stdint.h>

struct splice_pair {
    int client;
    int server;
    const struct policy_host *host; /* If set, a TLS client must name this host and no other. */
    bool expects_tls;               /* The client must open with TLS, or else SSH. */
    int64_t sent;
    int64_t received;
};

/* Returns when both directions have ended. Fails, with ERROR_BLOCKED, if it cut a TLS connection.
 */
int splice_pair_run(struct splice_pair *pair, struct error *error);
