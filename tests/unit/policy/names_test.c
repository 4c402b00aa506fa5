#include "common/base/buffer.h"
#include "common/policy/action.h"
#include "common/policy/host.h"
#include "common/policy/paths.h"
#include "tests/unit/unit.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static void assert_name(char *name, const char *expected)
{
    assert_string_equal(name != NULL ? name : "(none)", expected);
    free(name);
}

TEST(labels_are_escaped_one_way_only)
{
    assert_name(action_exec_path("/usr/bin/python3.11"), "exec.path.python3%2E11");
    assert_name(action_exec_path("a%2Eb"), "exec.path.a%252Eb");
    assert_name(action_exec_path("*\n\xff\u00e9"), "exec.path.%2A%0A%FF\u00e9");
    assert_name(action_exec_path("g++"), "exec.path.g++");
    assert_name(action_exec_workspace("./a/../tools//gen.sh"), "exec.workspace.tools.gen%2Esh");
    assert_name(action_label_text("a%252Eb%2Ec"), "a%2Eb.c");
    assert_name(action_label_text("a.b"), "(none)");
}

TEST(git_subcommands_are_found_past_options)
{
    static const struct {
        const char *argv[7];
        const char *action;
    } cases[] = {
        {{"git", "push", "origin"}, "git.push"},
        {{"/usr/bin/git", "-C", "log", "-c", "a=b", "push"}, "git.push"},
        {{"git", "--no-pager", "--git-dir=x", "log"}, "git.log"},
        {{"git", "--version"}, "(none)"},
        {{"git", "-C"}, "(none)"},
        {{"legit", "push"}, "(none)"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        assert_name(action_git(cases[index].argv), cases[index].action);
    }
}

TEST(each_host_has_one_spelling)
{
    static const char *const cases[][2] = {
        {"Git.Example.COM.", "net.connect.com.example.git.443"},
        {"192.0.2.7", "net.connect.7.2.0.192.443"},
        {"[::ffff:192.0.2.7]", "net.connect.7.2.0.192.443"},
        {"2001:DB8:0::1", "net.connect.2001:db8::1.443"},
        {"app.LOCALHOST", "net.connect.localhost.443"},
        {"127.9.9.9", "net.connect.localhost.443"},
        {"0.0.0.0", "net.connect.localhost.443"},
        {"[::1]", "net.connect.localhost.443"},
    };
    static const char *const refused[] = {
        "",    ".",        "a..b",   ".a",    "a..",   "-a.b",       "a b",        "a/b",
        "a@b", "a%2Eb",    "*.a",    "a:443", "127.1", "0x7f000001", "0177.0.0.1", "[a]",
        "[",   "1.2.3.4.", "\u00e9", "::1%1", "a\n",   "2130706433", "::1.2.3.4",
    };
    struct error error;
    struct policy_host host;
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        assert_ok(policy_host_parse(cases[index][0], &host, &error));
        assert_name(policy_host_connect_action(&host, 443), cases[index][1]);
    }
    for (size_t index = 0; index < ARRAY_LENGTH(refused); index++) {
        assert_fails(policy_host_parse(refused[index], &host, &error), "not a host name");
    }
}

static struct path_patterns *one_pattern(const char *pattern)
{
    AUTO_STRINGS struct strings list = {0};
    strings_add(&list, pattern);
    return path_patterns_create(&list);
}

TEST(paths_match_files_directories_and_globs)
{
    static const struct {
        const char *pattern;
        const char *path;
        bool matches;
        bool reaches_below;
    } cases[] = {
        {"certs", "certs", true, true},
        {"/certs/", "certs/a/b", true, true},
        {"/certs/", "certs", false, true},
        {"certs", "certs2", false, false},
        {"certs", "src/certs", false, false},
        {"a/b", "a", false, true},
        {"a-b/c", "a", false, false},
        {"*.pem", ".pem", true, true},
        {"*.pem", "a/b.pem", false, false},
        {"**/*.pem", "b.pem", true, true},
        {"**/*.pem", "a/b/c.pem/d", true, true},
        {"**/chock.zon", "a/chock.zone", false, true},
        {"a/**/b/c", "a/b/x/b/c", true, true},
        {"a/**/b", "x/b", false, false},
        {"a/**", "a", true, true},
        {"*/key", "a", false, true},
        {"app/[id]/*.ts", "app/[id]/page.ts", true, true},
        {"?.key", "\u00e9.key", true, true},
        {"[!a-c]x", "bx", false, false},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        AUTO_PATH_PATTERNS struct path_patterns *set = one_pattern(cases[index].pattern);
        if ((path_patterns_match(set, cases[index].path) != NULL) != cases[index].matches ||
            path_patterns_reach_below(set, cases[index].path) != cases[index].reaches_below) {
            fail_msg("%s against %s", cases[index].pattern, cases[index].path);
        }
    }
}

TEST(wildcards_agree_with_fnmatch)
{
    static const char *const pieces[] = {"a",    "b",    "*a",    "b*",  "?",
                                         "[ab]", "[!a]", "[a-c]", "[]a]"};
    uint64_t seed = 1;
    size_t matches = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer glob = {0};
        char name[6] = "";
        for (uint32_t left = 1 + unit_random(&seed, 3); left > 0; left--) {
            buffer_append_text(&glob, pieces[unit_random(&seed, ARRAY_LENGTH(pieces))]);
        }
        for (uint32_t left = 1 + unit_random(&seed, 5); left > 0; left--) {
            name[left - 1] = "abc]"[unit_random(&seed, 4)];
        }
        AUTO_PATH_PATTERNS struct path_patterns *set = one_pattern(glob.data);
        bool expected = fnmatch(glob.data, name, 0) == 0;
        matches += expected;
        if ((path_patterns_match(set, name) != NULL) != expected) {
            fail_msg("%s against %s", glob.data, name);
        }
    }
    assert_true(matches > 1000);
}

static char *random_path(uint64_t *seed, uint32_t kinds, uint32_t longest)
{
    static const char *const names[] = {"a", "b", "*", "**"};
    AUTO_STRINGS struct strings path = {0};
    for (uint32_t left = 1 + unit_random(seed, longest); left > 0; left--) {
        strings_add(&path, names[unit_random(seed, kinds)]);
    }
    return strings_join(&path, "/");
}

TEST(tails_name_exactly_what_a_pattern_names_below_a_directory)
{
    uint64_t seed = 1;
    size_t by_tails = 0;
    for (int round = 0; round < 20000; round++) {
        AUTO_FREE char *pattern = random_path(&seed, 4, 5);
        AUTO_FREE char *directory = random_path(&seed, 2, 3);
        AUTO_FREE char *inner = random_path(&seed, 2, 3);
        AUTO_FREE char *whole = xasprintf("%s/%s", directory, inner);
        AUTO_PATH_PATTERNS struct path_patterns *set = one_pattern(pattern);
        AUTO_STRINGS struct strings tails = {0};
        path_patterns_below(set, directory, &tails);
        AUTO_PATH_PATTERNS struct path_patterns *below = path_patterns_create(&tails);
        bool anyway = path_patterns_match(set, directory) != NULL ||
                      (strncmp(pattern, "**", 2) == 0 && path_patterns_match(set, inner) != NULL);
        bool by_tail = path_patterns_match(below, inner) != NULL;
        by_tails += by_tail && !anyway;
        if ((anyway || by_tail) != (path_patterns_match(set, whole) != NULL)) {
            fail_msg("%s against %s below %s", pattern, inner, directory);
        }
    }
    assert_true(by_tails > 1000);
}
