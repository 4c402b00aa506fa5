/* The table of routes, and the steps that every request goes through on the way to its handler. */
#pragma once

#include "policyd/server/auth.h"

struct route {
    const char *method;
    const char *path;
    enum access access;
    size_t body_limit;             /* 0 if it takes no body. */
    const char *const *parameters; /* NULL-terminated; NULL for none. */
    int (*handle)(struct request *request, struct error *error);
};

/*
 * Once the headers are in: finds the route and decides whether to accept a body of this length. A
 * large one is accepted only from an authenticated caller.
 */
int routes_admit(struct request *request, size_t content_length, struct error *error);

/* Once the body is in. Afterwards the request has a status, unless its handler holds it. */
void routes_run(struct request *request);
