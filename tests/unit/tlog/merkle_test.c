#include "common/tlog/checkpoint.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { MOST_LEAVES = 40 };

static struct merkle_hash stored[MOST_LEAVES][MERKLE_LEVELS];
static struct merkle_head heads[MOST_LEAVES + 1];

static int read_stored(void *context, int level, int64_t last, struct merkle_hash *hash,
                       struct error *error)
{
    (void)context;
    (void)error;
    *hash = stored[last][level];
    return 0;
}

static int grow_tree(void **state)
{
    (void)state;
    struct merkle_edge edge = {0};
    heads[0] = merkle_head_of(&edge);
    for (int index = 0; index < MOST_LEAVES; index++) {
        AUTO_FREE char *entry = xasprintf("entry %d", index);
        struct merkle_hash leaf = merkle_leaf(entry);
        merkle_append(&edge, &leaf, stored[index]);
        heads[index + 1] = merkle_head_of(&edge);
    }
    return 0;
}

static struct merkle_tree open_tree(int64_t size)
{
    struct error error = {0};
    struct merkle_tree tree = {.read = read_stored};
    assert_ok(merkle_open(&tree, size, &error));
    return tree;
}

/* Damages a proof in the way numbered `way`. False when there are no more ways. */
static bool damage(const struct merkle_proof *proof, size_t way, struct merkle_proof *damaged)
{
    *damaged = *proof;
    if (way < proof->count) {
        damaged->hashes[way].bytes[way % SHA256_SIZE] ^= 1;
    } else if (way == proof->count) {
        damaged->hashes[damaged->count++] = stored[0][0];
    } else if (way == proof->count + 1 && proof->count > 0) {
        damaged->count--;
    } else {
        return false;
    }
    return true;
}

TEST_WITH(an_inclusion_proof_holds_for_its_own_leaf_and_place_alone, grow_tree, NULL)
{
    struct error error = {0};
    struct merkle_proof proof;
    struct merkle_proof damaged;
    for (int64_t size = 1; size <= MOST_LEAVES; size++) {
        struct merkle_tree tree = open_tree(size);
        for (int64_t index = 0; index < size; index++) {
            const struct merkle_hash *leaf = &stored[index][0];
            assert_ok(merkle_prove_inclusion(&tree, index, &proof, &error));
            for (int64_t place = -1; place <= size; place++) {
                assert_int_equal(merkle_includes(&heads[size], place, leaf, &proof),
                                 place == index);
            }
            for (size_t way = 0; damage(&proof, way, &damaged); way++) {
                assert_false(merkle_includes(&heads[size], index, leaf, &damaged));
            }
        }
    }
}

TEST_WITH(a_consistency_proof_holds_for_its_own_two_trees_alone, grow_tree, NULL)
{
    struct error error = {0};
    struct merkle_proof proof;
    struct merkle_proof damaged;
    for (int64_t size = 1; size <= MOST_LEAVES; size++) {
        struct merkle_tree tree = open_tree(size);
        for (int64_t old = 1; old <= size; old++) {
            assert_ok(merkle_prove_consistency(&tree, old, &proof, &error));
            for (int64_t other = 1; other <= MOST_LEAVES; other++) {
                assert_int_equal(merkle_extends(&heads[size], &heads[other], &proof), other == old);
            }
            struct merkle_head forked = heads[old];
            forked.root.bytes[0] ^= 1;
            assert_false(merkle_extends(&heads[size], &forked, &proof));
            for (size_t way = 0; damage(&proof, way, &damaged); way++) {
                assert_false(merkle_extends(&heads[size], &heads[old], &damaged));
            }
        }
    }
}

/* A tree of equal leaves, in which every subtree of one level is the same. */
struct uniform {
    struct merkle_hash levels[MERKLE_LEVELS];
    int reads;
};

static int read_uniform(void *context, int level, int64_t last, struct merkle_hash *hash,
                        struct error *error)
{
    struct uniform *uniform = context;
    (void)last;
    (void)error;
    uniform->reads++;
    *hash = uniform->levels[level];
    return 0;
}

static void fill_uniform(struct uniform *uniform)
{
    uniform->levels[0] = merkle_leaf("same");
    for (int level = 1; level < MERKLE_LEVELS; level++) {
        struct merkle_edge pair = {.size = 1, .subtrees[0] = uniform->levels[level - 1]};
        struct merkle_hash completed[MERKLE_LEVELS];
        merkle_append(&pair, &uniform->levels[level - 1], completed);
        uniform->levels[level] = completed[1];
    }
}

TEST_WITH(proofs_stay_logarithmic_up_to_the_largest_size, grow_tree, NULL)
{
    struct error error = {0};
    struct uniform uniform;
    struct merkle_tree tree = {.read = read_uniform, .context = &uniform};
    struct merkle_proof proof;
    uint64_t seed = 7;
    fill_uniform(&uniform);
    for (int bits = 2; bits <= MERKLE_LEVELS; bits++) {
        int64_t size = INT64_MAX >> (MERKLE_LEVELS - bits);
        int64_t old = 1 + size / (2 + (int64_t)unit_random(&seed, 1000));
        assert_ok(merkle_open(&tree, old, &error));
        struct merkle_head older = merkle_head_of(&tree.edge);
        uniform.reads = 0;
        assert_ok(merkle_open(&tree, size, &error));
        struct merkle_head newer = merkle_head_of(&tree.edge);
        assert_ok(merkle_prove_inclusion(&tree, old, &proof, &error));
        assert_true(merkle_includes(&newer, old, &uniform.levels[0], &proof));
        assert_ok(merkle_prove_consistency(&tree, old, &proof, &error));
        assert_true(merkle_extends(&newer, &older, &proof));
        assert_in_range(uniform.reads, bits, 3 * bits + 1);
    }
}

TEST_WITH(a_checkpoint_fails_with_any_byte_changed, grow_tree, NULL)
{
    struct error error = {0};
    AUTO_SIGNER struct signer *signer = signer_generate();
    const struct public_key *key = signer_public_key(signer);
    AUTO_FREE char *note = NULL;
    struct merkle_head head;
    assert_ok(checkpoint_sign("one", &heads[13], signer, &note, &error));
    assert_ok(checkpoint_parse(note, "one", &head, &error));
    assert_true(head.size == 13 && merkle_equal(&head.root, &heads[13].root));
    assert_fails(checkpoint_parse(note, "another", &head, &error), "not one of the log");

    AUTO_FREE char *witnessed = xasprintf("%s\xe2\x80\x94 witness AAAAAAAA\n", note);
    assert_true(checkpoint_is_signed_by(witnessed, "one", key));
    for (char *byte = note; *byte != '\0'; byte++) {
        *byte ^= 1;
        assert_false(checkpoint_is_signed_by(note, "one", key));
        *byte ^= 1;
    }
}
