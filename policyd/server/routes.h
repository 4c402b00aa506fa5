/* The table of routes, and the steps that every request goes through on the way to its handler. */
#pragma once

#include "common/cli/command.h"
#include "policyd/server/auth.h"

struct route {
    const char *method;
    const char *path;
    enum access access;
    size_t body_limit;             /* 0 if it takes no body. */
    const char *const *parameters; /* NULL-terminated; NULL for none. */
    int (*handle)(struct request *request, struct error *error);
};

/* `chock-policyd routes`. */
extern const struct cli_command routes_command;

/*
 * Once the headers are in: finds the route and decides whether to accept a body of this length. For
 * a large one it sets `awaits_body`, so that routes_run checks the caller first. It never blocks.
 */
int routes_admit(struct request *request, size_t content_length, struct error *error);

/* Whether routes_run would use the store, and so may block. */
bool routes_may_block(const struct request *request);

/* True if the handler holds the request. Otherwise it has a status, or may now send its body. */
bool routes_run(struct request *request);

/* The methods that a route's path takes, as the header Allow lists them. */
NEVER_NULL char *routes_methods(const struct route *route);
