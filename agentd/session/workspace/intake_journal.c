#include "agentd/session/workspace/intake_journal.h"

#include "agentd/session/workspace/copy_entry.h"
#include "agentd/session/workspace/manifest_scan.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define STAGED "intake"
#define STEPS STAGED "/steps"

enum { STEPS_LIMIT = 1 << 30 };

/* The header, and then each step as its letter, its path and a NUL. */
static const char header[] = "chock intake 1";

static int clear(const struct store *store, struct error *error)
{
    return store_clear(store, (const char *const[]){STEPS, STAGED, NULL}, error);
}

int intake_journal_begin(const struct store *store, struct intake_journal *journal,
                         struct error *error)
{
    AUTO_FREE char *staged = store_path(store, STAGED);
    if (clear(store, error) < 0 || directory_make(staged, 0700, error) < 0) {
        return -1;
    }
    journal->store = store;
    buffer_append(&journal->steps, header, sizeof(header));
    return walk_cursor_open(&journal->staged, staged, error);
}

void intake_journal_add(struct intake_journal *journal, enum intake_step step, const char *path)
{
    buffer_append_byte(&journal->steps, (char)step);
    buffer_append(&journal->steps, path, strlen(path) + 1);
}

/* As walk_cursor_parent. A session can have taken away the right to write in a directory. */
static int open_parent(struct walk_cursor *cursor, const char *path)
{
    int parent = walk_cursor_parent(cursor, path);
    struct stat status;
    if (parent >= 0 && fstat(parent, &status) == 0 && (status.st_mode & S_IWUSR) == 0) {
        fchmod(parent, (status.st_mode & 0777) | S_IRWXU);
    }
    return parent;
}

static int make_directory(struct walk_cursor *cursor, const char *path);

static int make_parent(struct walk_cursor *cursor, const char *path)
{
    int parent = open_parent(cursor, path);
    if (parent >= 0 || errno != ENOENT) {
        return parent;
    }
    AUTO_FREE char *above = path_parent(path);
    return make_directory(cursor, above) < 0 ? -1 : walk_cursor_parent(cursor, path);
}

static int make_directory(struct walk_cursor *cursor, const char *path)
{
    int parent = make_parent(cursor, path);
    if (parent < 0 || mkdirat(parent, path_base(path), 0755) < 0) {
        return errno == EEXIST ? 0 : -1;
    }
    return copy_entry_give_away(parent, path_base(path));
}

int intake_journal_put(struct intake_journal *journal, const char *path, struct error *error)
{
    intake_journal_add(journal, INTAKE_PUT, path);
    int parent = make_parent(&journal->staged, path);
    return parent < 0 ? error_errno(error, "cannot stage %s", path) : parent;
}

void intake_journal_list_replaced(const struct intake_journal *journal, struct strings *paths)
{
    AUTO_STRINGS struct strings steps = {0};
    strings_split(&steps, buffer_text(&journal->steps), journal->steps.length, '\0');
    for (size_t index = 1; index < steps.count; index++) {
        const char *line = steps.items[index];
        if (line[0] != INTAKE_TOUCH && line[0] != INTAKE_MAKE_DIRECTORY &&
            text_starts_with(line + 1, STORE_TREE "/")) {
            strings_add(paths, line + 1 + strlen(STORE_TREE "/"));
        }
    }
    strings_sort_unique(paths);
}

struct replay {
    struct walk_cursor staged;
    struct walk_cursor copy;
};

static void replay_finish(struct replay *replay)
{
    walk_cursor_finish(&replay->staged);
    walk_cursor_finish(&replay->copy);
}

static int put(struct replay *replay, const char *path, struct error *error)
{
    struct stat status;
    if (!walk_cursor_stat(&replay->staged, path, &status)) {
        return errno == ENOENT ? 0 : error_errno(error, "cannot examine %s", path);
    }
    const char *name = path_base(path);
    int from = walk_cursor_parent(&replay->staged, path);
    int to = make_parent(&replay->copy, path);
    if (to >= 0 && renameat(from, name, to, name) == 0) {
        return 0;
    }
    if (to >= 0 && (errno == EISDIR || errno == ENOTEMPTY || errno == EEXIST) &&
        (copy_entry_remove(&replay->copy, path, error) < 0 ||
         renameat(from, name, to, name) == 0)) {
        return error_is_set(error) ? -1 : 0;
    }
    return error_errno(error, "cannot replace %s", path);
}

static int carry_out(struct replay *replay, enum intake_step step, const char *path,
                     struct error *error)
{
    if (step == INTAKE_PUT) {
        return put(replay, path, error);
    }
    if (step == INTAKE_REMOVE) {
        return copy_entry_remove(&replay->copy, path, error);
    }
    if (step == INTAKE_MAKE_DIRECTORY) {
        return make_directory(&replay->copy, path) < 0 ? error_errno(error, "cannot make %s", path)
                                                       : 0;
    }
    /* The file system's own clock lags this one by up to a tick. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const char *name = path_base(path);
    int parent = open_parent(&replay->copy, path);
    int result = parent;
    if (parent >= 0) {
        result = step == INTAKE_TOUCH
                     ? utimensat(parent, name, (struct timespec[]){now, now}, AT_SYMLINK_NOFOLLOW)
                     : unlinkat(parent, name, step == INTAKE_UNLINK ? 0 : AT_REMOVEDIR);
    }
    bool is_done = errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EISDIR ||
                   errno == ENOTEMPTY;
    return result < 0 && !is_done ? error_errno(error, "cannot change %s", path) : 0;
}

static int carry_out_all(const struct store *store, const struct strings *steps,
                         enum intake_step step, struct error *error)
{
    CLEANUP(replay_finish) struct replay replay = {WALK_CURSOR_INIT, WALK_CURSOR_INIT};
    AUTO_FREE char *staged = store_path(store, STAGED);
    if (walk_cursor_open(&replay.staged, staged, error) < 0 ||
        walk_cursor_open(&replay.copy, store->directory, error) < 0) {
        return -1;
    }
    for (size_t index = 1; index < steps->count; index++) {
        const char *line = steps->items[step == INTAKE_REMOVE_EMPTY ? steps->count - index : index];
        if (line[0] == (char)step && carry_out(&replay, step, line + 1, error) < 0) {
            return -1;
        }
    }
    return 0;
}

/* Moving a file changes its stamp, so the manifest can only be finished afterwards. */
static int stamp_new_files(const struct store *store, struct error *error)
{
    AUTO_MANIFEST struct manifest manifest = {0};
    AUTO_WALK_CURSOR struct walk_cursor files = WALK_CURSOR_INIT;
    AUTO_FREE char *tree = store_path(store, STORE_TREE);
    AUTO_FREE char *path = store_path(store, STORE_MANIFEST);
    if (manifest_read(path, &manifest, error) < 0 || walk_cursor_open(&files, tree, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < manifest.count; index++) {
        struct manifest_entry *entry = &manifest.entries[index];
        struct stat status;
        if (entry->stamp.inode == INTAKE_STAMP_LATER &&
            walk_cursor_stat(&files, entry->path, &status)) {
            entry->stamp = stamp_of(&status);
        }
    }
    return manifest_write(path, &manifest, error) < 0
               ? -1
               : manifest_settle(&manifest, store->lock, error);
}

int intake_journal_complete(const struct store *store, struct error *error)
{
    AUTO_FREE char *path = store_path(store, STEPS);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_STRINGS struct strings steps = {0};
    if (!file_exists(path)) {
        return 0;
    }
    if (file_read(path, STEPS_LIMIT, &text, error) < 0) {
        return -1;
    }
    strings_split(&steps, buffer_text(&text), text.length, '\0');
    if (steps.count == 0 || !text_equal(steps.items[0], header)) {
        return error_set(error, "%s is damaged, or was written by a later chock", path);
    }
    for (enum intake_step step = INTAKE_REMOVE; step <= INTAKE_TOUCH; step++) {
        if (carry_out_all(store, &steps, step, error) < 0) {
            return error_wrap(error, "cannot finish taking changes into %s", store->directory);
        }
    }
    return stamp_new_files(store, error) < 0 ? -1 : clear(store, error);
}

int intake_journal_commit(struct intake_journal *journal, struct error *error)
{
    AUTO_FREE char *path = store_path(journal->store, STEPS);
    return file_replace(path, journal->steps.data, journal->steps.length, 0600, error) < 0
               ? -1
               : intake_journal_complete(journal->store, error);
}

void intake_journal_finish(struct intake_journal *journal)
{
    AUTO_FREE char *path = journal->store != NULL ? store_path(journal->store, STEPS) : NULL;
    if (path != NULL && !file_exists(path)) {
        clear(journal->store, &(struct error){0});
    }
    walk_cursor_finish(&journal->staged);
    buffer_finish(&journal->steps);
}
