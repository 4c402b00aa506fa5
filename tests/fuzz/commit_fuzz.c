/*
 * A commit object, a diff, and a message, which can change no header of the commit that holds it.
 */
#include "common/base/text.h"
#include "common/history/change_id.h"
#include "common/history/commit.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

#define TREE "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
#define PERSON "Agent <agent@example.com>"

static void try_object(const char *bytes, size_t length)
{
    AUTO_COMMIT struct commit commit = {0};
    if (commit_parse(TREE, bytes, length, &commit, IGNORED) < 0) {
        return;
    }
    REQUIRE(object_id_is_valid(commit.tree) && commit.claim_count <= COMMIT_MAX_CLAIMS);
    for (size_t index = 0; index < commit.parents.count; index++) {
        REQUIRE(object_id_is_valid(commit.parents.items[index]));
    }
    for (size_t index = 0; index < commit.claim_count; index++) {
        REQUIRE(claim_sealer(&commit.claims[index]) != NULL);
    }
}

static void try_message(const char *message)
{
    const struct commit_draft draft = {TREE, NULL, NULL, PERSON, 0, message};
    AUTO_BUFFER struct buffer object = {0};
    AUTO_COMMIT struct commit commit = {0};
    char id[OBJECT_ID_SIZE];
    REQUIRE(commit_compose(&draft, NULL, &object, id, IGNORED) == 0);
    REQUIRE(commit_parse(id, object.data, object.length, &commit, IGNORED) == 0);
    REQUIRE(text_equal(commit.tree, TREE) && commit.parents.count == 0);
}

void fuzz_one(const char *bytes, size_t length)
{
    AUTO_FREE char *text = xstrndup(bytes, length);
    try_object(bytes, length);
    try_message(text);
    if (length > 0) {
        change_id_of(bytes, length, (char[SHA256_HEX_SIZE]){0});
    }
}
