/*
 * Reads what a request asks of a provider. Fields and types pass only if they are known to leave
 * the provider doing nothing but answering; all others are named, for the gate. No I/O.
 */
#pragma once

#include "agentd/gateway/api.h"

enum {
    VET_MOST_TYPES = 32,
    VET_LONGEST_NAME = 200, /* Of a model or a type. */
};

struct vetting {
    const char *model; /* Points into the body. */
    bool streams;
    int64_t output_limit; /* In tokens, for each choice; 0 if the request sets none. */
    int64_t choices;
    struct strings types; /* The TYPE of each model.tool.TYPE that it needs. */
    size_t media_bytes;   /* Of images and documents, whose size says nothing of their tokens. */
    bool has_long_cache;  /* It asks for a cache that is dearer than the usual one. */
};

#define AUTO_VETTING CLEANUP(vetting_finish)

int vet_request(enum api api, const cJSON *body, struct vetting *vetting, struct error *error);

void vetting_finish(struct vetting *vetting);
