/* What every request handler shares. All of it is safe to use from several threads. */
#pragma once

#include "common/base/thread.h"
#include "common/crypto/key.h"
#include "policyd/store/database.h"

struct request;

struct server {
    /* Handed down from main/serve.c, so that this layer calls no higher one by name. */
    const struct route *routes;                  /* A NULL path ends the table. */
    bool (*serve_site)(struct request *request); /* Answers for the console's own files. */
    int (*catch_up)(struct server *server, struct error *error); /* With what the store holds. */

    const char *directory;
    struct database *database;
    const struct tls_identity *identity;

    /* With these, and its TLS key, a server can say what is current, but not what is allowed. */
    struct signer *snapshot_key;
    struct signer *timestamp_key;

    struct repository_cache *cache;
    struct dispatcher *dispatcher;
    struct cache_sync *cache_sync;
    struct group_commit *intake; /* Of seals and heads. */
    struct log_key *log_key;
    struct metrics *metrics;
    struct throttle *throttle;
    struct thread retention;
};
