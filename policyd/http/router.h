/* The steps that every request goes through on the way to its handler in the server's `routes`. */
#pragma once

#include "policyd/http/request.h"

enum { ROUTER_SMALL_BODY = 16 << 10 }; /* A larger one is read only from a known caller. */

/*
 * Once the headers are in: finds the route and decides whether to accept a body of this length. For
 * a large one it sets `awaits_body`, so that router_run checks the caller first. It never blocks.
 */
int router_admit(struct request *request, size_t content_length, struct error *error);

/* Whether router_run would use the store, and so may block. */
bool router_may_block(const struct request *request);

/* True if the handler holds the request. Otherwise it has a status, or may now send its body. */
bool router_run(struct request *request);

/* The methods that the request's path takes, as the header Allow lists them. */
NEVER_NULL char *router_methods(const struct request *request);
