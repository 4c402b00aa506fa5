/* A chain of trusted roots: one that was pinned, and each that its predecessor vouches for. */
#pragma once

#include "common/tuf/metadata.h"

/* A field of a root's extension: the digests of the roots just before it, nearest first. */
#define TUF_EARLIER_ROOTS "earlier"

enum { TUF_MAX_ROOTS = 1024, TUF_MAX_EARLIER_ROOTS = 16 };

struct tuf_roots {
    struct tuf_metadata *items; /* Of consecutive versions. */
    size_t count;
};

#define AUTO_TUF_ROOTS CLEANUP(tuf_roots_finish)

/* Starts an empty chain with a root that the caller trusts. It must have signed itself. */
int tuf_roots_pin(struct tuf_roots *roots, const char *text, struct error *error);

/*
 * Follows the chain through `files` until a version is absent. Each root needs the thresholds of
 * both its predecessor and itself. Those that verified before a failure stay in the chain.
 */
int tuf_roots_follow(struct tuf_roots *roots, const cJSON *files, struct error *error);

/* Extends the chain backwards through `files`, as far as each root names the one before it. */
int tuf_roots_recall(struct tuf_roots *roots, const cJSON *files, struct error *error);

/* Starts an empty chain with the root among `files` that has this digest. */
int tuf_roots_pin_digest(struct tuf_roots *roots, const cJSON *files, const char *digest,
                         struct error *error);

/* Starts an empty chain with the newest root among `files` that `later` lists as earlier. */
int tuf_roots_pin_earlier(struct tuf_roots *roots, const cJSON *files,
                          const struct tuf_metadata *later, struct error *error);

/* The list of earlier roots that the successor of `root` has. */
NEVER_NULL cJSON *tuf_root_lineage(const struct tuf_metadata *root);

/* Fails unless `next` could follow `root` once it is signed. */
int tuf_root_check_successor(const struct tuf_metadata *root, const struct tuf_metadata *next,
                             struct error *error);

const struct tuf_metadata *tuf_roots_newest(const struct tuf_roots *roots);

/* NULL if the chain lacks this version. */
const struct tuf_metadata *tuf_roots_find(const struct tuf_roots *roots, int64_t version);

/* Adds every root to a set of files. */
void tuf_roots_export(const struct tuf_roots *roots, cJSON *files);

void tuf_roots_finish(struct tuf_roots *roots);
