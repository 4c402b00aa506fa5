/* The Merkle tree of RFC 6962: its hashes, and making and checking its two kinds of proof. */
#pragma once

#include "common/base/json.h"
#include "common/crypto/digest.h"

enum {
    MERKLE_LEVELS = 63, /* A size is a positive int64_t. */
    MERKLE_MAX_PROOF = MERKLE_LEVELS + 1,
};

struct merkle_hash {
    uint8_t bytes[SHA256_SIZE];
};

/* A tree as a checkpoint names it. */
struct merkle_head {
    int64_t size;
    struct merkle_hash root;
};

struct merkle_proof {
    struct merkle_hash hashes[MERKLE_MAX_PROOF];
    size_t count;
};

struct merkle_hash merkle_leaf(const char *entry);
bool merkle_equal(const struct merkle_hash *left, const struct merkle_hash *right);

/*
 * The full subtrees along a tree's right edge, which is all that appending needs. `{0}` is empty.
 */
struct merkle_edge {
    int64_t size;
    struct merkle_hash subtrees[MERKLE_LEVELS]; /* One for each bit that is set in `size`. */
};

/* Gives the subtrees that end with this leaf, itself first, and returns how many they are. */
size_t merkle_append(struct merkle_edge *edge, const struct merkle_hash *leaf,
                     struct merkle_hash completed[MERKLE_LEVELS]);

struct merkle_head merkle_head_of(const struct merkle_edge *edge);

/* A tree whose full subtrees are stored. A proof reads at most two for each level. */
struct merkle_tree {
    /* Gives the subtree of 2^level leaves that ends with the leaf at index `last`. */
    int (*read)(void *context, int level, int64_t last, struct merkle_hash *hash,
                struct error *error);
    void *context;
    struct merkle_edge edge;
};

/* Sets `edge` to that of the first `size` leaves. */
int merkle_open(struct merkle_tree *tree, int64_t size, struct error *error);

/* `index` must be below the tree's size, and `old_size` at most that. */
int merkle_prove_inclusion(const struct merkle_tree *tree, int64_t index,
                           struct merkle_proof *proof, struct error *error);
int merkle_prove_consistency(const struct merkle_tree *tree, int64_t old_size,
                             struct merkle_proof *proof, struct error *error);

bool merkle_includes(const struct merkle_head *head, int64_t index, const struct merkle_hash *leaf,
                     const struct merkle_proof *proof);

/* Whether `older` is the start of `newer`. Every tree starts with one of size 0. */
bool merkle_extends(const struct merkle_head *newer, const struct merkle_head *older,
                    const struct merkle_proof *proof);

/* In JSON a hash is in base64, and a proof is an array of hashes. */
NEVER_NULL char *merkle_hash_text(const struct merkle_hash *hash);
bool merkle_hash_parse(const char *text, struct merkle_hash *hash);
void merkle_set_proof(cJSON *object, const char *key, const struct merkle_proof *proof);
int merkle_need_proof(const cJSON *object, const char *key, struct merkle_proof *proof,
                      struct error *error);
