#include "common/tlog/merkle.h"

#include "common/base/encoding.h"

#include <string.h>

enum { LEAF_PREFIX = 0, NODE_PREFIX = 1 };

/* The leaves from `first` up to, and without, `end`. */
struct span {
    int64_t first;
    int64_t end;
};

/* The way from the root down to a subtree, and what is passed on either side. */
struct descent {
    struct span siblings[MERKLE_LEVELS];
    size_t count;
    struct span reached;
};

struct merkle_hash merkle_leaf(const char *entry)
{
    AUTO_BUFFER struct buffer message = {0};
    struct merkle_hash hash;
    buffer_append_byte(&message, LEAF_PREFIX);
    buffer_append_text(&message, entry);
    sha256(message.data, message.length, hash.bytes);
    return hash;
}

static struct merkle_hash join(const struct merkle_hash *left, const struct merkle_hash *right)
{
    uint8_t message[1 + 2 * SHA256_SIZE] = {NODE_PREFIX};
    struct merkle_hash hash;
    memcpy(message + 1, left->bytes, SHA256_SIZE);
    memcpy(message + 1 + SHA256_SIZE, right->bytes, SHA256_SIZE);
    sha256(message, sizeof(message), hash.bytes);
    return hash;
}

bool merkle_equal(const struct merkle_hash *left, const struct merkle_hash *right)
{
    return memcmp(left->bytes, right->bytes, SHA256_SIZE) == 0;
}

static bool has_bit(int64_t number, int level)
{
    return ((uint64_t)number >> level & 1) != 0;
}

size_t merkle_append(struct merkle_edge *edge, const struct merkle_hash *leaf,
                     struct merkle_hash completed[MERKLE_LEVELS])
{
    int level = 0;
    completed[0] = *leaf;
    for (; has_bit(edge->size, level); level++) {
        completed[level + 1] = join(&edge->subtrees[level], &completed[level]);
    }
    edge->subtrees[level] = completed[level];
    edge->size++;
    return (size_t)level + 1;
}

/* The hash of the last `count` leaves, which must start where a subtree of the edge does. */
static struct merkle_hash fold_edge(const struct merkle_edge *edge, int64_t count)
{
    int level = __builtin_ctzll((uint64_t)count);
    struct merkle_hash hash = edge->subtrees[level];
    while (++level < MERKLE_LEVELS) {
        if (has_bit(count, level)) {
            hash = join(&edge->subtrees[level], &hash);
        }
    }
    return hash;
}

struct merkle_head merkle_head_of(const struct merkle_edge *edge)
{
    struct merkle_head head = {.size = edge->size};
    if (edge->size == 0) {
        sha256("", 0, head.root.bytes);
    } else {
        head.root = fold_edge(edge, edge->size);
    }
    return head;
}

int merkle_open(struct merkle_tree *tree, int64_t size, struct error *error)
{
    struct merkle_edge edge = {.size = size};
    for (int level = 0; level < MERKLE_LEVELS; level++) {
        int64_t last = (size >> level << level) - 1;
        if (has_bit(size, level) &&
            tree->read(tree->context, level, last, &edge.subtrees[level], error) < 0) {
            return -1;
        }
    }
    tree->edge = edge;
    return 0;
}

/* Goes down to the leaf before `end`, or only to the largest subtree that ends with that leaf. */
static void descend(int64_t size, int64_t end, bool to_leaf, struct descent *descent)
{
    struct span span = {0, size};
    descent->count = 0;
    while (to_leaf ? span.end - span.first > 1 : span.end != end) {
        int top_bit = MERKLE_LEVELS - __builtin_clzll((uint64_t)(span.end - span.first - 1));
        int64_t middle = span.first + (INT64_C(1) << top_bit);
        if (end <= middle) {
            descent->siblings[descent->count++] = (struct span){middle, span.end};
            span.end = middle;
        } else {
            descent->siblings[descent->count++] = (struct span){span.first, middle};
            span.first = middle;
        }
    }
    descent->reached = span;
}

/* A span that does not reach the right edge is always a full subtree. */
static int add_span(const struct merkle_tree *tree, struct span span, struct merkle_proof *proof,
                    struct error *error)
{
    struct merkle_hash *hash = &proof->hashes[proof->count++];
    int64_t count = span.end - span.first;
    if ((count & (count - 1)) != 0) {
        *hash = fold_edge(&tree->edge, count);
        return 0;
    }
    return tree->read(tree->context, __builtin_ctzll((uint64_t)count), span.end - 1, hash, error);
}

static int add_siblings(const struct merkle_tree *tree, const struct descent *descent,
                        struct merkle_proof *proof, struct error *error)
{
    for (size_t step = descent->count; step > 0; step--) {
        if (add_span(tree, descent->siblings[step - 1], proof, error) < 0) {
            return -1;
        }
    }
    return 0;
}

int merkle_prove_inclusion(const struct merkle_tree *tree, int64_t index,
                           struct merkle_proof *proof, struct error *error)
{
    struct descent descent;
    descend(tree->edge.size, index + 1, true, &descent);
    proof->count = 0;
    return add_siblings(tree, &descent, proof, error);
}

int merkle_prove_consistency(const struct merkle_tree *tree, int64_t old_size,
                             struct merkle_proof *proof, struct error *error)
{
    proof->count = 0;
    if (old_size == 0) {
        return 0;
    }
    struct descent descent;
    descend(tree->edge.size, old_size, false, &descent);
    /* A subtree that starts at 0 is the old tree itself, whose root the verifier has. */
    if (descent.reached.first != 0 && add_span(tree, descent.reached, proof, error) < 0) {
        return -1;
    }
    return add_siblings(tree, &descent, proof, error);
}

/* Climbs from the subtree reached: `*whole` takes in every sibling, and `*left` those before it. */
static void climb(const struct descent *descent, const struct merkle_hash *siblings,
                  struct merkle_hash *whole, struct merkle_hash *left)
{
    for (size_t step = descent->count; step > 0; step--, siblings++) {
        if (descent->siblings[step - 1].first < descent->reached.first) {
            *whole = join(siblings, whole);
            *left = join(siblings, left);
        } else {
            *whole = join(whole, siblings);
        }
    }
}

bool merkle_includes(const struct merkle_head *head, int64_t index, const struct merkle_hash *leaf,
                     const struct merkle_proof *proof)
{
    if (index < 0 || index >= head->size) {
        return false;
    }
    struct descent descent;
    descend(head->size, index + 1, true, &descent);
    if (proof->count != descent.count) {
        return false;
    }
    struct merkle_hash root = *leaf;
    struct merkle_hash unused = *leaf;
    climb(&descent, proof->hashes, &root, &unused);
    return merkle_equal(&root, &head->root);
}

bool merkle_extends(const struct merkle_head *newer, const struct merkle_head *older,
                    const struct merkle_proof *proof)
{
    if (older->size <= 0 || older->size > newer->size) {
        return older->size == 0 && proof->count == 0;
    }
    struct descent descent;
    descend(newer->size, older->size, false, &descent);
    size_t skipped = descent.reached.first != 0;
    if (proof->count != skipped + descent.count) {
        return false;
    }
    struct merkle_hash old_root = skipped != 0 ? proof->hashes[0] : older->root;
    struct merkle_hash new_root = old_root;
    climb(&descent, proof->hashes + skipped, &new_root, &old_root);
    return merkle_equal(&old_root, &older->root) && merkle_equal(&new_root, &newer->root);
}

char *merkle_hash_text(const struct merkle_hash *hash)
{
    return base64_encode(hash->bytes, SHA256_SIZE, BASE64_STANDARD);
}

bool merkle_hash_parse(const char *text, struct merkle_hash *hash)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (text == NULL || !base64_decode(text, BASE64_STANDARD, &bytes) ||
        bytes.length != SHA256_SIZE) {
        return false;
    }
    memcpy(hash->bytes, bytes.data, SHA256_SIZE);
    return true;
}

void merkle_set_proof(cJSON *object, const char *key, const struct merkle_proof *proof)
{
    cJSON *hashes = json_set(object, key, json_array());
    for (size_t index = 0; index < proof->count; index++) {
        AUTO_FREE char *text = merkle_hash_text(&proof->hashes[index]);
        json_push_string(hashes, text);
    }
}

int merkle_need_proof(const cJSON *object, const char *key, struct merkle_proof *proof,
                      struct error *error)
{
    cJSON *hashes = NULL;
    if (json_need_array(object, key, &hashes, error) < 0) {
        return -1;
    }
    proof->count = 0;
    JSON_FOR (hash, hashes) {
        if (proof->count == MERKLE_MAX_PROOF ||
            !merkle_hash_parse(cJSON_GetStringValue(hash), &proof->hashes[proof->count++])) {
            return error_set(error, "\"%s\" must be at most %d SHA-256 hashes in base64", key,
                             MERKLE_MAX_PROOF);
        }
    }
    return 0;
}
