/* A checkpoint, an entry or a receipt. Only one entry, at one index, is in the tree. */
#include "common/base/text.h"
#include "common/tlog/checkpoint.h"
#include "common/tlog/receipt.h"
#include "tests/fuzz/fuzz.h"

#define ENTRY "{\"version\":1,\"kind\":\"seal\",\"time\":\"2030-01-31T12:00:00.000Z\"}"

static void try_checkpoint(const char *note)
{
    const struct public_key *key = signer_public_key(fuzz_signer());
    struct merkle_head head;
    struct merkle_head again;
    REQUIRE(!checkpoint_is_signed_by(note, "id", key));
    if (checkpoint_parse(note, "id", &head, IGNORED) < 0) {
        return;
    }
    AUTO_FREE char *own = NULL;
    REQUIRE(checkpoint_sign("id", &head, fuzz_signer(), &own, IGNORED) == 0);
    REQUIRE(checkpoint_is_signed_by(own, "id", key) && !checkpoint_is_signed_by(own, "other", key));
    REQUIRE(checkpoint_parse(own, "id", &again, IGNORED) == 0);
    REQUIRE(again.size == head.size && merkle_equal(&again.root, &head.root));
}

static void try_receipt(const cJSON *receipt)
{
    static const char *const leaves[] = {"first", ENTRY, "last"};
    struct merkle_edge edge = {0};
    for (size_t index = 0; index < ARRAY_LENGTH(leaves); index++) {
        struct merkle_hash leaf = merkle_leaf(leaves[index]);
        merkle_append(&edge, &leaf, (struct merkle_hash[MERKLE_LEVELS]){0});
    }
    struct merkle_head head = merkle_head_of(&edge);
    AUTO_ENTRY struct log_entry entry = {0};
    if (receipt_open(receipt, &head, &entry, IGNORED) == 0) {
        REQUIRE(entry.index == 1 && text_equal(json_string(receipt, "entry"), ENTRY));
    }

    struct merkle_proof proof;
    const struct merkle_head older = {.size = json_integer(receipt, "index", 0)};
    const struct merkle_head newer = {json_integer(receipt, "size", 0), head.root};
    if (older.size > 0 && merkle_need_proof(receipt, "proof", &proof, IGNORED) == 0) {
        REQUIRE(!merkle_extends(&newer, &older, &proof));
    }
}

void fuzz_one(const char *bytes, size_t length)
{
    AUTO_FREE char *text = xstrndup(bytes, length);
    AUTO_JSON cJSON *value = fuzz_json(bytes, length);
    AUTO_ENTRY struct log_entry entry = {0};
    try_checkpoint(text);
    entry_parse(text, 0, &entry, IGNORED);
    try_receipt(value);
}
