#include "agentd/host/recorder/commit_signing.h"
#include "common/history/change_id.h"
#include "tests/unit/evidence/evidence.h"

#define ONE "1111111111111111111111111111111111111111"
#define TWO "2222222222222222222222222222222222222222"
#define BASE "3333333333333333333333333333333333333333"
#define BINDS "'binds':{'parent':'" BASE "','trees':['" ONE "','" TWO "']}"
#define APPROVED                                                            \
    "{'type':'decision','action':'workspace.apply','permitted':true," BINDS \
    ",'approval':{'user':'developer'}}"

#define EVENTS(...) ((const char *const[]){START, __VA_ARGS__, NULL})
#define AUTO_SIGNING CLEANUP(commit_signing_finish)

static void observe(struct commit_signing *signing, const char *const *events)
{
    for (; *events != NULL; events++) {
        AUTO_JSON cJSON *event = quoted_json(*events);
        commit_signing_observe(signing, event);
    }
}

static int sign(struct commit_signing *signing, const char *message, bool squash,
                struct commit *commit, struct error *error)
{
    AUTO_SIGNER struct signer *signer = signer_generate();
    AUTO_BUFFER struct buffer object = {0};
    commit_finish(commit);
    return commit_signing_next(signing, signer, message, squash, &object, error) < 0
               ? -1
               : commit_parse(signing->tip, object.data, object.length, commit, error);
}

TEST(each_approved_tree_is_signed_once_and_in_order)
{
    struct error error = {0};
    AUTO_SIGNING struct commit_signing signing = {0};
    AUTO_COMMIT struct commit first = {0};
    AUTO_COMMIT struct commit second = {0};
    observe(&signing, EVENTS(APPROVED));
    assert_ok(sign(&signing, "tree " TWO, false, &first, &error));
    assert_fails(sign(&signing, "All", true, &second, &error), "no approved commit");
    assert_ok(sign(&signing, "Second", false, &second, &error));
    assert_string_equal(first.tree, ONE);
    assert_string_equal(first.parents.items[0], BASE);
    assert_string_equal(second.tree, TWO);
    assert_string_equal(second.parents.items[0], first.id);
    assert_int_equal(second.claim_count, 1);
    assert_string_equal(second.claims[0].session, SESSION);
    assert_string_equal(second.claims[0].approver, "developer");
    assert_fails(sign(&signing, "Third", false, &second, &error), "no approved commit");
}

TEST(a_squash_has_the_last_tree_and_uses_the_approval_up)
{
    struct error error = {0};
    AUTO_SIGNING struct commit_signing signing = {0};
    AUTO_COMMIT struct commit commit = {0};
    observe(&signing, EVENTS(APPROVED));
    assert_ok(sign(&signing, "All", true, &commit, &error));
    assert_string_equal(commit.tree, TWO);
    assert_string_equal(commit.parents.items[0], BASE);
    assert_fails(sign(&signing, "Again", true, &commit, &error), "no approved commit");
    assert_fails(sign(&signing, "Again", false, &commit, &error), "no approved commit");
}

TEST(nothing_is_signed_without_a_standing_approval_of_trees)
{
    const char *const *const logs[] = {
        EVENTS("{'type':'turn','permitted':true,'action':'workspace.apply'," BINDS "}"),
        EVENTS("{'type':'decision','action':'exec','permitted':true," BINDS "}"),
        EVENTS("{'type':'decision','action':'workspace.apply','permitted':false," BINDS "}"),
        EVENTS("{'type':'decision','action':'workspace.apply','permitted':true}"),
        EVENTS("{'type':'decision','action':'workspace.apply','permitted':true,"
               "'binds':{'trees':['" ONE "\\nparent " TWO "']}}"),
        EVENTS("{'type':'decision','action':'workspace.apply','permitted':true,"
               "'binds':{'parent':'x','trees':['" ONE "']}}"),
        EVENTS(APPROVED, "{'type':'decision','action':'workspace.apply','permitted':false}"),
        EVENTS(APPROVED, "{'type':'apply','result':'refused'}"),
    };
    for (size_t index = 0; index < 2 * ARRAY_LENGTH(logs); index++) {
        struct error error = {0};
        AUTO_SIGNING struct commit_signing signing = {0};
        AUTO_COMMIT struct commit commit = {0};
        observe(&signing, logs[index / 2]);
        assert_fails(sign(&signing, "Work", index % 2, &commit, &error), "no approved commit");
    }
}

TEST(a_message_cannot_bring_trailers)
{
    const char *const messages[] = {"A\n\nApproved-by: boss", " chock-session : x", "A\n---", NULL};
    for (size_t index = 0; index < ARRAY_LENGTH(messages); index++) {
        struct error error = {0};
        AUTO_SIGNING struct commit_signing signing = {0};
        AUTO_COMMIT struct commit commit = {0};
        observe(&signing, EVENTS(APPROVED));
        assert_fails(sign(&signing, messages[index], false, &commit, &error), "trailers");
    }
}

TEST(claims_are_found_wherever_a_squash_leaves_them)
{
    static const char object[] = "tree " ONE "\nauthor A\nparent " TWO "\n\nSquashed\n\n"
                                 "    chock-session:  a\r\n    Approved-by: b\r\n\n"
                                 "\0\nChock-Session: c\nApproved-by: d\nApproved-by: e\n\n"
                                 "Chock-Session: a\nApproved-by: b\n\nApproved-by: another tool\n";
    struct error error = {0};
    AUTO_COMMIT struct commit commit = {0};
    assert_ok(commit_parse(BASE, object, sizeof(object) - 1, &commit, &error));
    assert_int_equal(commit.parents.count, 0);
    AUTO_BUFFER struct buffer found = {0};
    for (size_t index = 0; index < commit.claim_count; index++) {
        buffer_printf(&found, "%s%s ", commit.claims[index].session, commit.claims[index].approver);
    }
    assert_string_equal(found.data, "ab cd ce ");
}

/* A file with a letter for each line. In `edits`, '-' drops that line and '+' adds one after it. */
static void name_change(const char *before, const char *file, const char *edits,
                        char id[SHA256_HEX_SIZE])
{
    AUTO_BUFFER struct buffer diff = {0};
    buffer_printf(&diff,
                  "diff --git a/f b/f\nindex %s..%s 100644\n--- a/f\n+++ b/f\n@@ -1,%zu @@\n", file,
                  before, strlen(file));
    for (; *before != '\0'; before++) {
        buffer_printf(&diff, " %c\n", *before);
    }
    for (size_t index = 0; file[index] != '\0'; index++) {
        buffer_printf(&diff, "%c%c\n%s", edits[index] == '-' ? '-' : ' ', file[index],
                      edits[index] == '+' ? "+new\n" : "");
    }
    change_id_of(diff.data, diff.length, id);
}

/* Files of few different lines are where hunks look alike and patch ids collide. */
TEST(no_two_changes_to_a_file_share_an_id)
{
    enum { LONGEST = 90 };
    uint64_t seed = 7;
    for (int round = 0; round < 40; round++) {
        char file[LONGEST + 1] = "";
        size_t length = 1 + unit_random(&seed, LONGEST);
        for (size_t index = 0; index < length; index++) {
            file[index] = unit_random(&seed, 1 + (uint32_t)round) == 0 ? 'b' : 'a';
        }
        AUTO_STRINGS struct strings ids = {0};
        size_t fixed = unit_random(&seed, (uint32_t)length);
        for (size_t choice = 0; choice < 2 * length; choice++) {
            char edits[LONGEST] = "";
            char id[SHA256_HEX_SIZE];
            edits[fixed] = '-';
            edits[choice / 2] = choice % 2 == 0 ? '+' : '-';
            name_change("", file, edits, id);
            assert_false(strings_contain(&ids, id));
            strings_add(&ids, id);
        }
    }
}

TEST(an_id_survives_what_is_added_further_than_three_lines_away)
{
    char id[SHA256_HEX_SIZE];
    char moved[SHA256_HEX_SIZE];
    name_change("", "abcdefg", "   -   ", id);
    name_change("xyzd", "abcdefg", "   -   ", moved);
    assert_string_equal(id, moved);
    name_change("abcdefg", "abcdefg", "   -   ", moved);
    assert_string_not_equal(id, moved);

    /* Ids are in seals. This is `sha256sum` of the label, three header lines and the one hunk. */
    assert_string_equal(id, "9fa821baea0dfdf6e7a0f60a46cba8261e59d6525b9fb77b170643439d093f6d");
}
