/*
 * Keeps what only saves time within a budget, over all projects: spare copies, history caches, the
 * unchanged part of a kept copy, and kept build output. Nothing else ever expires.
 */
#pragma once

#include "common/base/file.h"

#include <stdint.h>

#define EXPIRY_DEFAULT_BUDGET (UINT64_C(10) << 30)

enum expirable_kind {
    EXPIRABLE_DEBRIS, /* A directory without a record, as a crash can leave. */
    EXPIRABLE_SPARE,
    EXPIRABLE_UNCHANGED, /* What thinning takes from a kept copy. */
    EXPIRABLE_OUTPUT,
    EXPIRABLE_CACHE,
};

struct expirable {
    enum expirable_kind kind;
    char *project;
    char *session; /* NULL for a spare or a cache. */
    int64_t used_ms;
    uint64_t bytes; /* An estimate. */
};

struct expirables {
    struct expirable *items;
    size_t count;
};

#define AUTO_EXPIRABLES CLEANUP(expirables_finish)

/* Adds those of one project, in the order in which they can be removed. */
void expirables_find(const char *project, struct expirables *expirables);

/* `error->number` is EWOULDBLOCK if it is in use. */
int expirable_remove(const struct expirable *expirable, struct error *error);

void expirables_finish(struct expirables *expirables);

/* From config.zon, or the default. */
int expiry_budget(uint64_t *budget, struct error *error);

/*
 * For the end of a session: removes the oldest until the rest fit the budget, but nothing that the
 * session has just used. Unless the session `added` much, it looks once an hour.
 */
void expiry_enforce(const char *project, const char *session, bool added);
