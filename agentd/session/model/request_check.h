/*
 * Reads what a request asks of a provider. Fields and types pass only if they are known to leave
 * the provider doing nothing but answering; all others are named, for the gate. No I/O.
 */
#pragma once

#include "agentd/session/model/gateway_routes.h"

enum {
    REQUEST_CHECK_MOST_TYPES = 32,
    REQUEST_CHECK_LONGEST_NAME = 200, /* Of a model or a type. */
};

struct request_check {
    const char *model; /* Points into the body. */
    bool streams;
    int64_t output_limit; /* In tokens, for each choice; 0 if the request sets none. */
    int64_t choices;
    struct strings types; /* The TYPE of each model.tool.TYPE that it needs. */
    size_t media_bytes;   /* Of images and documents, whose size says nothing of their tokens. */
    bool has_long_cache;  /* It asks for a cache that is dearer than the usual one. */
};

#define AUTO_REQUEST_CHECK CLEANUP(request_check_finish)

int request_check_request(enum protocol protocol, const cJSON *body, struct request_check *check,
                          struct error *error);

void request_check_finish(struct request_check *check);
