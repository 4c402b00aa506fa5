/* What every request handler shares. All of it is safe to use from several threads. */
#pragma once

#include "common/crypto/key.h"
#include "policyd/store/database.h"

struct server {
    const char *directory;
    struct database *database;
    const struct identity *identity;

    /* With these, and its TLS key, a server can say what is current, but not what is allowed. */
    struct signer *snapshot_key;
    struct signer *timestamp_key;

    struct catalogue *catalogue;
    struct dispatcher *dispatcher;
    struct follower *follower;
    struct group_commit *intake; /* Of seals and heads. */
    struct log_key *log_key;
    struct metrics *metrics;
    struct throttle *throttle;
};
