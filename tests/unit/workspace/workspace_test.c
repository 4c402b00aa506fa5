#include "tests/unit/unit.h"

#include "agentd/session/workspace/git_config.h"
#include "agentd/session/workspace/manifest_changes.h"
#include "agentd/session/workspace/manifest_scan.h"
#include "agentd/session/workspace/project.h"
#include "agentd/session/workspace/quick_check.h"
#include "agentd/session/workspace/record.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static int make_directory(void **state)
{
    char name[] = "/tmp/chock-unit-XXXXXX";
    *state = mkdtemp(name) != NULL ? realpath(name, NULL) : NULL;
    return *state != NULL ? 0 : -1;
}

static int remove_directory(void **state)
{
    AUTO_FREE char *directory = *state;
    return tree_remove(directory, &(struct error){0});
}

static void put(const char *top, const char *name, const char *text)
{
    struct error error = {0};
    AUTO_FREE char *path = path_join(top, name);
    AUTO_FREE char *parent = path_parent(path);
    assert_ok(directory_make(parent, 0700, &error));
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_ok(fd_write_all(fd, text, strlen(text), &error));
}

/* Rewrites files at once, keeping their sizes and times: the hardest change to see. */
#define IN_DIRECTORY(test) TEST_WITH(test, make_directory, remove_directory)

IN_DIRECTORY(every_write_after_settling_is_seen)
{
    enum { FILES = 8, ROUNDS = 40 };
    struct error error = {0};
    uint64_t seed = 1;
    AUTO_FREE char *tree = path_join(*state, "tree");
    AUTO_FREE char *probe_path = path_join(*state, "probe");
    AUTO_CLOSE int probe = file_lock(probe_path, false, &error);
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_MANIFEST struct manifest before = {0};
        AUTO_MANIFEST_CHANGES struct manifest_changes changes = {0};
        AUTO_FREE char *name = xasprintf("a/%u", unit_random(&seed, FILES));
        AUTO_FREE char *path = path_join(tree, name);
        struct stat status;
        put(tree, name, "old");
        assert_int_equal(stat(path, &status), 0);
        assert_ok(manifest_scan(tree, &before, &error));
        assert_ok(manifest_settle(&before, probe, &error));
        put(tree, name, "new");
        assert_int_equal(
            utimensat(AT_FDCWD, path, (struct timespec[]){status.st_atim, status.st_mtim}, 0), 0);
        assert_ok(manifest_find_changes(&before, tree, &changes, &error));
        assert_int_equal(changes.files.count, 1);
        assert_string_equal(changes.files.items[0], name);
        assert_false(changes.directories || changes.git);
    }
}

IN_DIRECTORY(a_glance_holds_until_anything_changes)
{
    static const char *const names[] = {"a/b/old", "a/b/new", "new"};
    CLEANUP(quick_check_finish) struct quick_check check = {0};
    put(*state, names[0], "old");
    assert_false(quick_check_holds(&check, *state));
    for (size_t index = 0; index < ARRAY_LENGTH(names); index++) {
        for (int tries = 0; !quick_check_holds(&check, *state); tries++) {
            assert_true(tries < 1000);
            usleep(5000);
            quick_check_take(&check, *state);
        }
        put(*state, names[index], "new");
        assert_false(quick_check_holds(&check, *state));
    }
}

IN_DIRECTORY(a_scan_goes_past_the_longest_path_and_stops_at_its_depth)
{
    struct error error = {0};
    AUTO_FREE char *name = xasprintf("%0200d", 0);
    AUTO_CLOSE int directory = open(*state, O_RDONLY | O_CLOEXEC);
    AUTO_MANIFEST struct manifest deepest = {0};
    AUTO_MANIFEST struct manifest too_deep = {0};
    for (int depth = 0; depth < WALK_MAX_DEPTH; depth++) {
        AUTO_CLOSE int above = fd_steal(&directory);
        assert_int_equal(symlinkat(".", above, "loop"), 0);
        assert_int_equal(mkdirat(above, name, 0700), 0);
        directory = openat(above, name, O_RDONLY | O_CLOEXEC);
    }
    assert_ok(manifest_scan(*state, &deepest, &error));
    assert_int_equal(deepest.count, 1 + 2 * WALK_MAX_DEPTH);
    assert_int_equal(mkdirat(directory, name, 0700), 0);
    assert_fails(manifest_scan(*state, &too_deep, &error), "nested more than 200 deep");
}

IN_DIRECTORY(a_manifest_is_read_whole_or_not_at_all)
{
    struct error error = {0};
    AUTO_MANIFEST struct manifest written = {0};
    AUTO_BUFFER struct buffer text = {0};
    put(*state, "a b/line\nbreak", "");
    put(*state, "a/\xff", "");
    assert_ok(manifest_scan(*state, &written, &error));
    manifest_format(&written, &text);
    for (size_t length = 0; length < text.length; length++) {
        AUTO_MANIFEST struct manifest cut = {0};
        assert_fails(manifest_parse(text.data, length, &cut, &error), "damaged");
    }
    AUTO_MANIFEST struct manifest read = {0};
    AUTO_MANIFEST_CHANGES struct manifest_changes changes = {0};
    assert_ok(manifest_parse(text.data, text.length, &read, &error));
    assert_ok(manifest_find_changes(&read, *state, &changes, &error));
    assert_true(read.count == 5 && changes.files.count == 0 && !changes.directories);
    assert_true(manifest_find(&read, "a b")->is_directory);
}

IN_DIRECTORY(version_1_manifests_are_read)
{
    static const char text[] = "chock manifest 1\0f:4a18:21:3:2::3:1\0f:4a18:f:3:2::2:?\0a\0";
    struct error error = {0};
    AUTO_MANIFEST struct manifest read = {0};
    (void)state;
    assert_ok(manifest_parse(text, sizeof(text), &read, &error));
    const struct manifest_entry *entry = manifest_find(&read, "a");
    assert_true(stamp_equal(entry->stamp, (struct stamp){0100644, 18, 3, 2000000000, 3000000001}));
    assert_true(entry->original.inode == 15 && entry->is_unsettled && read.is_unmarked);
}

static void assert_list(const struct strings *list, const char *expected)
{
    AUTO_FREE char *joined = strings_join(list, " ");
    assert_string_equal(joined, expected);
}

IN_DIRECTORY(changes_are_sorted_by_kind)
{
    static const char *const written[] = {
        "build/notes",    "dist/app", "main.o",      "new/CACHEDIR.TAG",
        "new/deep/thing", "plans/a",  "plans/bin/b", "source",
    };
    struct error error = {0};
    AUTO_MANIFEST struct manifest start = {0};
    AUTO_MANIFEST_CHANGES struct manifest_changes changes = {0};
    AUTO_STRINGS struct strings from_git = {0};
    put(*state, "build/rules", "");
    put(*state, "dist/old", "");
    put(*state, "plans/old", "");
    assert_ok(manifest_scan(*state, &start, &error));
    manifest_find(&start, "plans")->is_ignored = manifest_find(&start, "dist")->is_ignored = true;
    manifest_find(&start, "dist")->is_built = true;
    AUTO_CLOSE int probe = open("/tmp", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    assert_ok(manifest_settle(&start, probe, &error));
    for (size_t index = 0; index < ARRAY_LENGTH(written); index++) {
        put(*state, written[index], "");
    }
    assert_ok(manifest_find_changes(&start, *state, &changes, &error));
    assert_list(&changes.files, "build/notes main.o new/CACHEDIR.TAG new/deep/thing source");
    strings_add_vector(&from_git, (const char *const[]){"build/notes", "main.o", "new", NULL});
    manifest_changes_ignore(&changes, &start, &from_git);
    assert_list(&changes.files, "source");
    assert_list(&changes.ignored, "build/notes plans/a");
    assert_list(&changes.built, "dist/app main.o new/CACHEDIR.TAG new/deep/thing plans/bin/b");
}

IN_DIRECTORY(a_cursor_follows_no_link)
{
    struct error error = {0};
    AUTO_WALK_CURSOR struct walk_cursor cursor = WALK_CURSOR_INIT;
    struct stat status;
    put(*state, "real/file", "");
    assert_ok(walk_cursor_open(&cursor, *state, &error));
    assert_int_equal(symlinkat("real", cursor.top, "link"), 0);
    assert_true(walk_cursor_stat(&cursor, "real/file", &status));
    assert_false(walk_cursor_stat(&cursor, "link/file", &status));
    assert_false(walk_cursor_stat(&cursor, "real/../real/file", &status));
    assert_false(walk_reaches_directory(*state, "link"));
}

IN_DIRECTORY(the_root_is_the_nearest_repository)
{
    static const char *const cases[][2] = {
        {"plain/sub", "plain/sub"},
        {"one/a/b", "one"},
        {"one/linked/c", "one/linked"},
        {"one/empty", "one"},
    };
    struct error error = {0};
    put(*state, "one/.git/HEAD", "");
    put(*state, "one/linked/.git", "gitdir: elsewhere");
    put(*state, "one/empty/.git/other", "");
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        AUTO_FREE char *start = path_join(*state, cases[index][0]);
        AUTO_FREE char *root = NULL;
        assert_ok(directory_make(start, 0700, &error));
        assert_ok(project_find_root(start, &root, &error));
        assert_string_equal(path_below(root, *state), cases[index][1]);
    }
}

TEST(addresses_lose_their_credentials)
{
    static const char *const cases[][2] = {
        {"https://token@git.example.com/a.git", "https://git.example.com/a.git"},
        {"https://me:p/a@ss@git.example.com/a?key=1#b", "https://git.example.com/a"},
        {"git@git.example.com:a.git", "git@git.example.com:a.git"},
        {"ext::fetch --token secret", ""},
        {"ext::fetch --token secret https://git.example.com", ""},
        {"../library", "../library"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        AUTO_FREE char *url = git_config_public_url(cases[index][0]);
        assert_string_equal(url, cases[index][1]);
    }
}

TEST(a_setting_cannot_add_another)
{
    AUTO_STRINGS struct strings settings = {0};
    AUTO_BUFFER struct buffer config = {0};
    strings_add(&settings, "branch.a\"].b.merge\nx\"\n[core]\npager = run");
    strings_add(&settings, "core.sshcommand\nsecret");
    git_config_format(&settings, (struct git_config_options){0}, &config);
    assert_true(text_ends_with(
        config.data, "[branch \"a\\\"].b\"]\n\tmerge = \"x\\\"\\n[core]\\npager = run\"\n"));
}

/* Copies made by this release must stay readable. */
TEST(version_1_records_are_read)
{
    static const char text[] =
        "{\"version\":1,\"session\":\"s\",\"root\":\"/"
        "p%FF\",\"created_ms\":5,\"fingerprint\":\"f\","
        "\"git\":true,\"clean\":false,\"read_only\":false,\"branch\":\"refs/heads/"
        "main\",\"head\":\"\","
        "\"base\":\"\",\"staged\":\"\",\"snapshot\":\"4b825dc642cb6eb9a060e54bf8d69288fbee4904\","
        "\"history\":true,\"withheld\":[\".env\"],\"nested\":[],\"overlays\":[\"build\"]}";
    struct error error = {0};
    AUTO_JSON cJSON *json = NULL;
    AUTO_RECORD struct record record = {0};
    AUTO_RECORD struct record bad = {0};
    assert_ok(json_parse(text, strlen(text), &json, &error));
    assert_ok(record_from_json(json, &record, &error));
    assert_string_equal(record.root, "/p\xff");
    AUTO_JSON cJSON *again = record_to_json(&record);
    assert_true(cJSON_Compare(json, again, true));
    json_set_string(json, "head", "--upload-pack=x");
    assert_fails(record_from_json(json, &bad, &error), "not an object id");
}
