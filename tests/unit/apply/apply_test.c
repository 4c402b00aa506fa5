#include "tests/unit/unit.h"

#include "agentd/protocol/commit_message.h"
#include "agentd/session/apply/change.h"
#include "agentd/session/apply/names.h"
#include "common/base/text.h"

#define ZEROS "0000000000000000000000000000000000000000"
#define ONES "1111111111111111111111111111111111111111"

TEST(git_is_known_in_every_spelling)
{
    static const char *const spellings[] = {
        ".git",
        "a/.GiT/b",
        "GIT~1",
        ".git .",
        ".git::$INDEX_ALLOCATION/x",
        "a\\.git\\b",
        ".gi\xe2\x80\x8ct",
        "\xef\xbb\xbf.git",
    };
    static const char *const others[] = {".gitignore", "a.git",    "git", "git~2",
                                         ".github/x",  ".gi\xfft", ""};
    for (size_t index = 0; index < ARRAY_LENGTH(spellings); index++) {
        assert_true(name_is_git(spellings[index]));
    }
    for (size_t index = 0; index < ARRAY_LENGTH(others); index++) {
        assert_false(name_is_git(others[index]));
    }
}

TEST(files_that_run_later_are_known)
{
    assert_string_equal(name_runs_later(".github/workflows/a.yml"), "runs in CI");
    assert_string_equal(name_runs_later("web/.husky/pre-commit"), "runs from git");
    assert_string_equal(name_runs_later("a/makefile"), "runs in a build or an install");
    assert_null(name_runs_later("source/main.c"));
    assert_null(name_runs_later("not.ci/file"));
}

TEST(no_message_keeps_a_trailer_or_a_control)
{
    static const char *const pieces[] = {
        "\n",   "\r",   "\r\n", " ",           "\t",           "\033[2J",
        "\xff", "text", ":",    "Approved-by", "APPROVED-BY:", "Chock-Session: x",
    };
    uint64_t seed = 7;
    for (int round = 0; round < 5000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        for (uint32_t count = unit_random(&seed, 8); count > 0; count--) {
            buffer_append_text(&text, pieces[unit_random(&seed, ARRAY_LENGTH(pieces))]);
        }
        AUTO_FREE char *message = commit_message_clean(buffer_text(&text));
        AUTO_FREE char *lines = xasprintf("\n%s", message);
        assert_true(message[0] != '\0' && text_is_utf8(message, strlen(message)));
        assert_null(strpbrk(message, "\033\r"));
        assert_null(strcasestr(lines, "\nApproved-by:"));
        assert_null(strcasestr(lines, "\nChock-Session:"));
    }
}

TEST(a_subject_is_cut_between_characters)
{
    AUTO_FREE char *cut = commit_message_subject("caf\xc3\xa9 noir\nbody", 4);
    AUTO_FREE char *whole = commit_message_subject("tea\nbody", 4);
    assert_string_equal(cut, "caf...");
    assert_string_equal(whole, "tea");
}

TEST(changes_are_read_strictly)
{
    static const char listing[] = ":000000 100755 " ZEROS " " ONES " A\0z\nz\0"
                                  ":120000 000000 " ONES " " ZEROS " D\0:a";
    static const char bad_mode[] = ":000000 100655x " ZEROS " " ONES " A\0a";
    struct error error = {0};
    AUTO_CHANGES struct changes changes = {0};
    AUTO_CHANGES struct changes bad = {0};
    assert_ok(changes_parse(listing, sizeof(listing), &changes, &error));
    assert_int_equal(changes_find(&changes, "z\nz")->after.mode, MODE_PROGRAM);
    assert_int_equal(changes_find(&changes, ":a")->before.mode, MODE_LINK);
    assert_null(changes_find(&changes, "z"));
    assert_fails(changes_parse(listing, strlen(listing), &bad, &error), "cannot be read");
    assert_fails(changes_parse(bad_mode, sizeof(bad_mode), &bad, &error), "cannot be read");
}
