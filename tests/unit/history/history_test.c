#include "agentd/host/recorder/commit_signing.h"
#include "common/history/change_id.h"
#include "tests/unit/evidence/evidence.h"

#define ONE "1111111111111111111111111111111111111111"
#define TWO "2222222222222222222222222222222222222222"
#define BASE "3333333333333333333333333333333333333333"
#define AUTHOR "Ada <ada@example.com> 1700000000 +0100"
#define BINDING(commits) "'binds':{'trees':['" ONE "','" TWO "'],'commits':[" commits "]}"
#define BINDS BINDING("{'parents':['" BASE "']},{'parents':[0]}")
#define APPROVING(commits) \
    "{'type':'decision','action':'workspace.apply','permitted':true," BINDING(commits) "}"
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

static int ask(struct commit_signing *signing, const cJSON *request, struct commit *commit,
               struct error *error)
{
    AUTO_SIGNER struct signer *signer = signer_generate();
    AUTO_BUFFER struct buffer object = {0};
    const char *id = NULL;
    commit_finish(commit);
    return commit_signing_next(signing, signer, request, &object, &id, error) < 0
               ? -1
               : commit_parse(id, object.data, object.length, commit, error);
}

static int sign(struct commit_signing *signing, const char *message, int number,
                struct commit *commit, struct error *error)
{
    AUTO_JSON cJSON *request = json_object();
    json_set_string(request, "message", message);
    json_set_integer(request, "number", number);
    return ask(signing, request, commit, error);
}

TEST(each_approved_tree_is_signed_once_and_in_order)
{
    struct error error = {0};
    AUTO_SIGNING struct commit_signing signing = {0};
    AUTO_COMMIT struct commit first = {0};
    AUTO_COMMIT struct commit second = {0};
    observe(&signing, EVENTS(APPROVED));
    assert_ok(sign(&signing, "tree " TWO, 0, &first, &error));
    assert_fails(sign(&signing, "Again", 0, &second, &error), "no approved commit");
    assert_ok(sign(&signing, "Second", 1, &second, &error));
    assert_string_equal(first.tree, ONE);
    assert_string_equal(first.parents.items[0], BASE);
    assert_string_equal(second.tree, TWO);
    assert_string_equal(second.parents.items[0], first.id);
    assert_int_equal(second.claim_count, 1);
    assert_string_equal(second.claims[0].session, SESSION);
    assert_string_equal(second.claims[0].approver, "developer");
    assert_fails(sign(&signing, "Third", 2, &second, &error), "no approved commit");
    assert_fails(sign(&signing, "Before", -1, &second, &error), "no approved commit");
}

TEST(a_squash_has_the_last_tree_and_uses_the_approval_up)
{
    struct error error = {0};
    AUTO_SIGNING struct commit_signing signing = {0};
    AUTO_COMMIT struct commit commit = {0};
    observe(&signing, EVENTS(APPROVED));
    assert_ok(sign(&signing, "All", 1, &commit, &error));
    assert_string_equal(commit.tree, TWO);
    assert_string_equal(commit.parents.items[0], BASE);
    assert_fails(sign(&signing, "Again", 0, &commit, &error), "no approved commit");
    assert_fails(sign(&signing, "Again", 1, &commit, &error), "no approved commit");
}

TEST(a_merge_has_the_parents_that_were_approved)
{
    struct error error = {0};
    AUTO_SIGNING struct commit_signing signing = {0};
    AUTO_COMMIT struct commit first = {0};
    AUTO_COMMIT struct commit merge = {0};
    observe(&signing,
            EVENTS(APPROVING("{'parents':[],'author':'" AUTHOR "'},{'parents':['" BASE "',0]}")));
    assert_ok(sign(&signing, "First", 0, &first, &error));
    assert_ok(sign(&signing, "Merge", 1, &merge, &error));
    assert_int_equal(first.parents.count, 0);
    assert_int_equal(merge.parents.count, 2);
    assert_string_equal(merge.parents.items[0], BASE);
    assert_string_equal(merge.parents.items[1], first.id);
}

TEST(nothing_is_signed_that_no_standing_approval_binds)
{
    const char *const *const logs[] = {
        EVENTS("{'type':'turn','permitted':true,'action':'workspace.apply'," BINDS "}"),
        EVENTS("{'type':'decision','action':'exec','permitted':true," BINDS "}"),
        EVENTS("{'type':'decision','action':'workspace.apply','permitted':false," BINDS "}"),
        EVENTS("{'type':'decision','action':'workspace.apply','permitted':true}"),
        EVENTS("{'type':'decision','action':'workspace.apply','permitted':true,'binds':{'trees':"
               "['','" ONE "\\nparent " TWO "'],'commits':[{},{'parents':[]}]}}"),
        EVENTS(APPROVING("{},{'parents':['x']}")),
        EVENTS(APPROVING("{},{'parents':[1]}")),
        EVENTS(APPROVING("{},{'parents':[],'author':'" AUTHOR "\\nparent " ONE "'}")),
        EVENTS(APPROVING("{},{'parents':[],'author':'Ada <ada@example.com>'}")),
        /* A squash may neither take nor give another author's name, nor lose a parent. */
        EVENTS(APPROVING("{'parents':[],'author':'" AUTHOR "'},{'parents':[0]}")),
        EVENTS(APPROVING("{'parents':[]},{'parents':[0],'author':'" AUTHOR "'}")),
        EVENTS(APPROVING("{'parents':['" BASE "','" ONE "']},{'parents':[0]}")),
        EVENTS(APPROVED, "{'type':'decision','action':'workspace.apply','permitted':false}"),
        EVENTS(APPROVED, "{'type':'apply','result':'refused'}"),
    };
    for (size_t index = 0; index < ARRAY_LENGTH(logs); index++) {
        struct error error = {0};
        AUTO_SIGNING struct commit_signing signing = {0};
        AUTO_COMMIT struct commit commit = {0};
        observe(&signing, logs[index]);
        assert_fails(sign(&signing, "Work", 1, &commit, &error), "no approved commit");
    }
}

TEST(a_tree_that_is_not_the_approved_one_changes_nothing)
{
    struct error error = {0};
    AUTO_SIGNING struct commit_signing signing = {0};
    AUTO_COMMIT struct commit commit = {0};
    observe(&signing, EVENTS(APPROVING("{'parents':[],'mark':'" BASE "'},{'parents':[]}")));
    assert_ok(sign(&signing, "Library", 0, &commit, &error));
    /* "160000 a", a NUL, and the mark; and then the same without its last byte. */
    AUTO_JSON cJSON *whole = quoted_json(
        "{'number':1,'message':'M','trees':['MTYwMDAwIGEAMzMzMzMzMzMzMzMzMzMzMzMzMzM=']}");
    AUTO_JSON cJSON *cut = quoted_json(
        "{'number':1,'message':'M','trees':['MTYwMDAwIGEAMzMzMzMzMzMzMzMzMzMzMzMzMw==']}");
    assert_fails(ask(&signing, cut, &commit, &error), "middle of an entry");
    assert_ok(ask(&signing, whole, &commit, &error));
    assert_string_equal(commit.tree, TWO);
}

TEST(a_message_cannot_bring_trailers)
{
    const char *const messages[] = {"A\n\nApproved-by: boss", " chock-session : x", "A\n---", NULL};
    for (size_t index = 0; index < ARRAY_LENGTH(messages); index++) {
        struct error error = {0};
        AUTO_SIGNING struct commit_signing signing = {0};
        AUTO_COMMIT struct commit commit = {0};
        observe(&signing, EVENTS(APPROVED));
        assert_fails(sign(&signing, messages[index], 0, &commit, &error), "trailers");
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
