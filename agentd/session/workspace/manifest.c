#include "agentd/session/workspace/manifest.h"

#include "agentd/session/workspace/walk.h"
#include "common/base/clock.h"
#include "common/base/parallel.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* After the header come three strings for each entry, and then an empty one. */
static const char header[] = "chock manifest 1";

enum { SETTLE_LIMIT_MS = 5000, SETTLE_STEP_NS = 500000, FINE_TICK_MS = 20, COARSE_TICK_MS = 2000 };

/* This runs for every file several times a session, so it does without printf. */
char *manifest_stamp(const struct stat *status)
{
    const uint64_t fields[] = {
        status->st_mode,
        status->st_ino,
        (uint64_t)status->st_size,
        (uint64_t)status->st_mtim.tv_sec,
        (uint64_t)status->st_mtim.tv_nsec,
        (uint64_t)status->st_ctim.tv_sec,
        (uint64_t)status->st_ctim.tv_nsec,
    };
    char text[1 + ARRAY_LENGTH(fields) * (2 * sizeof(fields[0]) + 1)];
    char *end = text;
    *end++ = S_ISDIR(status->st_mode) ? 'd' : 'f';
    for (size_t index = 0; index < ARRAY_LENGTH(fields); index++) {
        *end++ = ':';
        for (uint64_t rest = fields[index]; rest != 0; rest >>= 4) {
            *end++ = "0123456789abcdef"[rest & 0xf];
        }
    }
    return xstrndup(text, (size_t)(end - text));
}

/* A stamp opens with the mode, lowest digit first, and every link has the same one. */
bool manifest_is_link(const struct manifest_entry *entry)
{
    _Static_assert((S_IFLNK | 0777) == 0xa1ff, "the mode of a link");
    return text_starts_with(entry->stamp, "f:ff1a:");
}

bool manifest_is_settled(const struct stat *status, struct timespec now)
{
    struct timespec changed = status->st_ctim;
    int64_t age_ms =
        (int64_t)(now.tv_sec - changed.tv_sec) * 1000 + (now.tv_nsec - changed.tv_nsec) / 1000000;
    return age_ms > (changed.tv_nsec == 0 ? COARSE_TICK_MS : FINE_TICK_MS);
}

static bool is_later(struct timespec left, struct timespec right)
{
    return left.tv_sec != right.tv_sec ? left.tv_sec > right.tv_sec : left.tv_nsec > right.tv_nsec;
}

/* A tree is scanned a depth at a time, so that the directories of one depth can be shared out. */
struct scan {
    int top;
    atomic_size_t count;
    atomic_size_t path_bytes;
    struct strings directories; /* At the present depth. */
    struct manifest *found;     /* What each of those holds. */
};

struct listing {
    struct scan *scan;
    struct manifest *found;
};

static int scan_entry(void *context, const struct walk_entry *entry, struct error *error)
{
    const struct listing *listing = context;
    struct manifest *manifest = listing->found;
    mode_t mode = entry->status.st_mode;
    mode_t needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if ((S_ISDIR(mode) || S_ISREG(mode)) && (mode & needed) != needed &&
        fchmodat(entry->directory, entry->name, (mode & 0777) | needed, AT_SYMLINK_NOFOLLOW) < 0) {
        return error_errno(error, "cannot make %s readable", entry->path);
    }
    size_t path_bytes = atomic_fetch_add(&listing->scan->path_bytes, strlen(entry->path));
    if (listing->scan->count++ >= MANIFEST_MAX_ENTRIES || path_bytes > MANIFEST_MAX_PATH_BYTES) {
        return error_set(error, "it passes the limit of %d files, or %d MiB of their names",
                         MANIFEST_MAX_ENTRIES, MANIFEST_MAX_PATH_BYTES >> 20);
    }
    if (is_later(entry->status.st_ctim, manifest->newest)) {
        manifest->newest = entry->status.st_ctim;
    }
    *ARRAY_PUSH(manifest->entries, manifest->count) = (struct manifest_entry){
        .path = xstrdup(entry->path),
        .stamp = manifest_stamp(&entry->status),
        .origin = xstrdup(""),
        .is_directory = S_ISDIR(mode),
    };
    return WALK_ON;
}

static int scan_directory(void *context, size_t index, struct error *error)
{
    struct scan *scan = context;
    return walk_level(scan->top, scan->directories.items[index], scan_entry,
                      &(struct listing){scan, &scan->found[index]}, error);
}

/* Moves the entries of `part` into the manifest, and adds its directories to `deeper`. */
static void absorb(struct manifest *manifest, struct manifest *part, struct strings *deeper)
{
    for (size_t index = 0; index < part->count; index++) {
        *ARRAY_PUSH(manifest->entries, manifest->count) = part->entries[index];
        if (part->entries[index].is_directory) {
            strings_add(deeper, part->entries[index].path);
        }
    }
    if (is_later(part->newest, manifest->newest)) {
        manifest->newest = part->newest;
    }
    free(part->entries);
}

static int scan_depth(struct scan *scan, struct manifest *manifest, struct error *error)
{
    size_t count = scan->directories.count;
    scan->found = xcalloc(count, sizeof(*scan->found));
    int result = parallel_run(count, scan_directory, scan, error);
    strings_finish(&scan->directories);
    for (size_t index = 0; index < count; index++) {
        absorb(manifest, &scan->found[index], &scan->directories);
    }
    free(STEAL(scan->found));
    return result;
}

static int compare_entries(const void *left, const void *right)
{
    return strcmp(((const struct manifest_entry *)left)->path,
                  ((const struct manifest_entry *)right)->path);
}

int manifest_scan(const char *tree, struct manifest *manifest, struct error *error)
{
    struct scan scan = {0};
    struct walk_entry top = {.directory = AT_FDCWD, .name = tree, .path = ""};
    AUTO_WALK_CURSOR struct walk_cursor cursor = WALK_CURSOR_INIT;
    if (lstat(tree, &top.status) < 0) {
        return error_errno(error, "cannot examine %s", tree);
    }
    if (scan_entry(&(struct listing){&scan, manifest}, &top, error) < 0 ||
        walk_cursor_open(&cursor, tree, error) < 0) {
        return -1;
    }
    scan.top = cursor.top;
    strings_add(&scan.directories, "");
    while (scan.directories.count > 0) {
        if (scan_depth(&scan, manifest, error) < 0) {
            strings_finish(&scan.directories);
            return -1;
        }
    }
    qsort(manifest->entries, manifest->count, sizeof(*manifest->entries), compare_entries);
    return 0;
}

int manifest_settle(const struct manifest *manifest, int probe, struct error *error)
{
    int64_t deadline = clock_monotonic_ms() + SETTLE_LIMIT_MS;
    while (clock_monotonic_ms() < deadline) {
        struct stat status;
        if (futimens(probe, NULL) < 0 || fstat(probe, &status) < 0) {
            return error_errno(error, "cannot read the file system's clock");
        }
        if (is_later(status.st_ctim, manifest->newest)) {
            return 0;
        }
        nanosleep(&(struct timespec){.tv_nsec = SETTLE_STEP_NS}, NULL);
    }
    return error_set(error, "the file system's clock stands still or was set back; try again");
}

struct manifest_entry *manifest_find(const struct manifest *manifest, const char *path)
{
    struct manifest_entry key = {.path = (char *)path};
    return manifest->count == 0
               ? NULL
               : bsearch(&key, manifest->entries, manifest->count, sizeof(key), compare_entries);
}

const char *manifest_git_part(const char *path)
{
    for (const char *found = strstr(path, ".git"); found != NULL;
         found = strstr(found + 1, ".git")) {
        const char *after = found + strlen(".git");
        if ((found == path || found[-1] == '/') && (*after == '\0' || *after == '/')) {
            return *after == '/' ? after + 1 : after;
        }
    }
    return NULL;
}

/* Paths come in order, so those of one git directory come together. */
static void note_committed(const char *path, const char *git_part, struct strings *committed)
{
    AUTO_FREE char *directory = xstrndup(path, (size_t)(git_part - path) - 1);
    if (committed->count == 0 || !text_equal(committed->items[committed->count - 1], directory)) {
        strings_add(committed, directory);
    }
}

static void note_change(const struct manifest_entry *before, const struct manifest_entry *after,
                        struct manifest_changes *changes)
{
    const char *path = before != NULL ? before->path : after->path;
    bool is_file =
        (before != NULL && !before->is_directory) || (after != NULL && !after->is_directory);
    const char *git_part = manifest_git_part(path);
    if (git_part != NULL) {
        changes->git = true;
        changes->refs |=
            is_file && (text_equal(git_part, "HEAD") || text_equal(git_part, "packed-refs") ||
                        text_starts_with(git_part, "refs/"));
        if (is_file && after != NULL && text_starts_with(git_part, "refs/")) {
            note_committed(path, git_part, &changes->committed);
        }
    } else if (is_file) {
        strings_add(&changes->files, path);
    } else {
        changes->directories = true;
    }
}

void manifest_compare(const struct manifest *before, const struct manifest *after,
                      struct manifest_changes *changes)
{
    size_t left = 0;
    size_t right = 0;
    while (left < before->count || right < after->count) {
        int order = left == before->count ? 1 : -1;
        if (left < before->count && right < after->count) {
            order = strcmp(before->entries[left].path, after->entries[right].path);
        }
        const struct manifest_entry *old = order <= 0 ? &before->entries[left++] : NULL;
        const struct manifest_entry *new = order >= 0 ? &after->entries[right++] : NULL;
        if (order != 0 || strcmp(old->stamp, new->stamp) != 0) {
            note_change(old, new, changes);
        }
    }
}

static void append_string(struct buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text) + 1);
}

void manifest_format(const struct manifest *manifest, struct buffer *out)
{
    append_string(out, header);
    for (size_t index = 0; index < manifest->count; index++) {
        append_string(out, manifest->entries[index].stamp);
        append_string(out, manifest->entries[index].origin);
        append_string(out, manifest->entries[index].path);
    }
    append_string(out, "");
}

static const char *take_string(const char **text, const char *end)
{
    const char *start = *text;
    const char *terminator = memchr(start, '\0', (size_t)(end - start));
    if (terminator == NULL) {
        return NULL;
    }
    *text = terminator + 1;
    return start;
}

int manifest_parse(const char *text, size_t length, struct manifest *manifest, struct error *error)
{
    const char *end = text + length;
    if (!text_equal(take_string(&text, end), header)) {
        return error_set(error, "the manifest is damaged, or was written by a later chock");
    }
    for (;;) {
        const char *stamp = take_string(&text, end);
        if (text_equal(stamp, "") && text == end) {
            return 0;
        }
        const char *origin = take_string(&text, end);
        const char *path = take_string(&text, end);
        if (stamp == NULL || origin == NULL || path == NULL ||
            (manifest->count > 0 &&
             strcmp(manifest->entries[manifest->count - 1].path, path) >= 0)) {
            return error_set(error, "the manifest is damaged at entry %zu", manifest->count + 1);
        }
        *ARRAY_PUSH(manifest->entries, manifest->count) = (struct manifest_entry){
            .path = xstrdup(path),
            .stamp = xstrdup(stamp),
            .origin = xstrdup(origin),
            .is_directory = stamp[0] == 'd',
        };
    }
}

void manifest_changes_finish(struct manifest_changes *changes)
{
    strings_finish(&changes->files);
    strings_finish(&changes->committed);
    *changes = (struct manifest_changes){0};
}

void manifest_finish(struct manifest *manifest)
{
    for (size_t index = 0; index < manifest->count; index++) {
        free(manifest->entries[index].path);
        free(manifest->entries[index].stamp);
        free(manifest->entries[index].origin);
    }
    free(manifest->entries);
    *manifest = (struct manifest){0};
}
