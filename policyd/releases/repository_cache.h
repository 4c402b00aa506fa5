/* The current files of the TUF repository, in memory, so that a poll reads none from the store. */
#pragma once

#include "policyd/http/server.h"

/* What a caller needs. `{0}` is everything. */
struct repository_cache_filter {
    int64_t root;                 /* The newest root that it has. */
    const cJSON *have;            /* From the path of each other file that it has to its SHA-256. */
    const struct strings *groups; /* NULL for the ceilings of every group. */
    bool must_be_told_default;    /* It takes groups/default.zon only as a member of that group. */
};

NEVER_NULL struct repository_cache *repository_cache_create(void);
void repository_cache_release(struct repository_cache **cache);

/* Signs a new snapshot and timestamp of the latest release, if any. Call it in a transaction. */
int repository_cache_stamp(struct server *server, struct error *error);

/* Reads the store again, and wakes the held polls. */
int repository_cache_reload(struct server *server, struct error *error);

/* Stamps and reloads, at first and then whenever the timestamp is a day old. */
int repository_cache_keep_fresh(struct server *server, struct error *error);

/* A name for what a member of these groups would be sent. It changes whenever that does. */
void repository_cache_cursor(struct repository_cache *cache, const struct strings *groups,
                             char cursor[SHA256_HEX_SIZE]);

/* Sets "release", "cursor" and "files" in `answer`. The timestamp is always among the files. */
void repository_cache_offer(struct repository_cache *cache,
                            const struct repository_cache_filter *filter, cJSON *answer);

/* Appends "groups" and those three as text, from files that were escaped once for the fleet. */
void repository_cache_write_offer(struct repository_cache *cache,
                                  const struct repository_cache_filter *filter, struct buffer *out);
