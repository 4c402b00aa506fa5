#include "agentd/session/workspace/copy.h"

#include "agentd/session/workspace/walk.h"
#include "common/base/parallel.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

/* The entries that a thread takes at a time: enough that two seldom write in one directory. */
enum { BATCH = 256 };

struct copier {
    struct walk_cursor source;
    struct walk_cursor target;
    struct sandbox_identity owner;
    bool gives_away;
};

#define AUTO_COPIER CLEANUP(copier_finish)

static struct copier copier_prepare(void)
{
    struct sandbox_identity owner = sandbox_identity();
    return (struct copier){WALK_CURSOR_INIT, WALK_CURSOR_INIT, owner, owner.uid != geteuid()};
}

static void copier_finish(struct copier *copier)
{
    walk_cursor_finish(&copier->source);
    walk_cursor_finish(&copier->target);
}

static int give_away(const struct copier *copier, int parent, const char *name)
{
    return copier->gives_away
               ? fchownat(parent, name, copier->owner.uid, copier->owner.gid, AT_SYMLINK_NOFOLLOW)
               : 0;
}

/* Copies what is left of one open file into another, sharing blocks where the file system can. */
static int copy_contents(int source, int target, struct error *error)
{
    ssize_t count = 0;
    do {
        count = TEMP_FAILURE_RETRY(copy_file_range(source, NULL, target, NULL, 1 << 30, 0));
    } while (count > 0);
    /* Not every pair of file systems can do that. A real fault shows again below. */
    while (count != 0) {
        char chunk[65536];
        count = TEMP_FAILURE_RETRY(read(source, chunk, sizeof(chunk)));
        if (count < 0) {
            return error_errno(error, "cannot read");
        }
        if (fd_write_all(target, chunk, (size_t)count, error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int finish_file(int fd, const struct stat *original, struct error *error)
{
    return fchmod(fd, (original->st_mode & 0777) | S_IRUSR) < 0 ||
                   futimens(fd, (struct timespec[]){original->st_atim, original->st_mtim}) < 0
               ? error_errno(error, "cannot set its mode and times")
               : 0;
}

/* These three return 1 if they made the entry, and 0 if its original has gone. */
static int copy_regular(int from, int to, const char *name, struct error *error)
{
    AUTO_CLOSE int source = openat(from, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (source < 0 || fstat(source, &status) < 0) {
        return errno == ENOENT ? 0 : error_errno(error, "cannot open it");
    }
    if (!S_ISREG(status.st_mode)) {
        return 0;
    }
    AUTO_CLOSE int target = openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (target < 0) {
        return error_errno(error, "cannot create it");
    }
    return copy_contents(source, target, error) < 0 || finish_file(target, &status, error) < 0 ? -1
                                                                                               : 1;
}

static int copy_link(int from, int to, const char *name, const struct stat *status,
                     struct error *error)
{
    char text[PATH_MAX + 1] = "";
    if (readlinkat(from, name, text, PATH_MAX) < 0) {
        return errno == ENOENT ? 0 : error_errno(error, "cannot read the link");
    }
    const struct timespec times[] = {status->st_atim, status->st_mtim};
    return symlinkat(text, to, name) < 0 || utimensat(to, name, times, AT_SYMLINK_NOFOLLOW) < 0
               ? error_errno(error, "cannot make the link")
               : 1;
}

static int copy_directory(int to, const char *name, const struct stat *status, struct error *error)
{
    return (mkdirat(to, name, 0700) < 0 && errno != EEXIST) ||
                   fchmodat(to, name, (status->st_mode & 0777) | S_IRWXU, 0) < 0
               ? error_errno(error, "cannot make the directory")
               : 1;
}

static int write_stand_in(int to, const char *name, const struct project_scan_entry *entry,
                          struct error *error)
{
    AUTO_CLOSE int fd = openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        return error_errno(error, "cannot create it");
    }
    return fd_write_all(fd, entry->stand_in, strlen(entry->stand_in), error) < 0 ? -1 : 1;
}

static int copy_scanned(struct copier *copier, const struct project_scan_entry *entry,
                        struct error *error)
{
    const char *name = path_base(entry->path);
    int to = walk_cursor_parent(&copier->target, entry->path);
    if (to < 0) {
        return error_errno(error, "cannot open its directory in the copy");
    }
    int from = walk_cursor_parent(&copier->source, entry->path);
    int made = 0;
    if (S_ISDIR(entry->status.st_mode)) {
        made = copy_directory(to, name, &entry->status, error);
    } else if (entry->stand_in != NULL) {
        made = write_stand_in(to, name, entry, error);
    } else if (from < 0) {
        made = errno == ENOENT ? 0 : error_errno(error, "cannot open its directory");
    } else if (S_ISLNK(entry->status.st_mode)) {
        made = copy_link(from, to, name, &entry->status, error);
    } else {
        made = copy_regular(from, to, name, error);
    }
    if (made > 0 && give_away(copier, to, name) < 0) {
        return error_errno(error, "cannot set its owner");
    }
    return made < 0 ? -1 : 0;
}

char *copy_origin(const struct project_scan *scan, const struct project_scan_entry *entry)
{
    AUTO_FREE char *stamp = manifest_stamp(&entry->status);
    return stamp_is_settled(&entry->status, scan->started) ? STEAL(stamp) : xasprintf("%s?", stamp);
}

/* Marks in `kept` the files that need no new copy, and removes everything that must not stay. */
static int clear_stale(const struct project_scan *scan, const struct manifest *present,
                       const char *tree, bool *kept, struct error *error)
{
    AUTO_FREE bool *stays = xcalloc(present->count + 1, sizeof(*stays));
    for (size_t index = 0; index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        const struct manifest_entry *old = manifest_find(present, entry->path);
        if (old == NULL || !project_scan_is_copied(scan, entry)) {
            continue;
        }
        kept[index] =
            !old->is_directory && !old->is_unsettled && manifest_is_original(old, &entry->status);
        stays[old - present->entries] =
            kept[index] || (old->is_directory && S_ISDIR(entry->status.st_mode));
    }
    /* The first entry is the top itself. */
    for (size_t index = 1; index < present->count; index++) {
        AUTO_FREE char *path = stays[index] ? NULL : path_join(tree, present->entries[index].path);
        if (path != NULL && tree_remove(path, error) < 0) {
            return -1;
        }
    }
    return 0;
}

struct copying {
    const struct project_scan *scan;
    const char *tree;
    const bool *skipped;
};

/* Copies either the directories or the rest, among the scan's entries from `first` to `end`. */
static int copy_range(const struct copying *copying, size_t first, size_t end, bool directories,
                      struct error *error)
{
    const struct project_scan *scan = copying->scan;
    AUTO_COPIER struct copier copier = copier_prepare();
    if (walk_cursor_open(&copier.source, scan->root, error) < 0 ||
        walk_cursor_open(&copier.target, copying->tree, error) < 0) {
        return error_wrap(error, "cannot copy the project");
    }
    for (size_t index = first; index < end && index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        bool is_shown =
            project_scan_is_copied(scan, entry) ||
            (project_scan_has_stand_in(scan, entry) && !project_scan_is_lower(scan, entry));
        if (!copying->skipped[index] && S_ISDIR(entry->status.st_mode) == directories && is_shown &&
            copy_scanned(&copier, entry, error) < 0) {
            return error_wrap(error, "cannot copy %s", entry->path);
        }
    }
    return 0;
}

static int copy_batch(void *context, size_t index, struct error *error)
{
    return copy_range(context, index * BATCH, (index + 1) * BATCH, false, error);
}

int copy_files(const struct project_scan *scan, const struct manifest *present, bool clean,
               const char *tree, struct error *error)
{
    AUTO_FREE bool *skipped = xcalloc(scan->count + 1, sizeof(*skipped));
    struct copier copier = copier_prepare();
    if (copy_directory(AT_FDCWD, tree, &scan->root_status, error) < 0 ||
        clear_stale(scan, present, tree, skipped, error) < 0) {
        return error_wrap(error, "cannot copy the project");
    }
    if (give_away(&copier, AT_FDCWD, tree) < 0) {
        return error_errno(error, "cannot set the owner of %s", tree);
    }
    for (size_t index = 0; clean && index < scan->count; index++) {
        skipped[index] = scan->entries[index].ignored == PROJECT_SCAN_NONE;
        for (size_t above = scan->entries[index].parent;
             !skipped[index] && above != PROJECT_SCAN_NONE; above = scan->entries[above].parent) {
            skipped[above] = false;
        }
    }
    struct copying copying = {scan, tree, skipped};
    if (copy_range(&copying, 0, scan->count, true, error) < 0) {
        return -1;
    }
    return parallel_run((scan->count + BATCH - 1) / BATCH, copy_batch, &copying, error);
}

int copy_policy(const struct project_scan *scan, const char *text, size_t length, const char *tree,
                struct error *error)
{
    AUTO_FREE char *path = path_join(tree, "chock.zon");
    AUTO_FREE char *original = path_join(scan->root, "chock.zon");
    if (tree_remove(path, error) < 0) {
        return -1;
    }
    if (text == NULL) {
        return 0;
    }
    /* It gets a new time, so that git looks at what it holds. */
    struct stat status = {.st_mode = 0644};
    stat(original, &status);
    status.st_atim = status.st_mtim = (struct timespec){.tv_nsec = UTIME_NOW};
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0) {
        return error_errno(error, "cannot create %s", path);
    }
    if (fd_write_all(fd, text, length, error) < 0 || finish_file(fd, &status, error) < 0) {
        return error_wrap(error, "%s", path);
    }
    return copy_hand_over(path, error);
}

int copy_directory_times(const struct project_scan *scan, const char *tree, struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor cursor = WALK_CURSOR_INIT;
    if (walk_cursor_open(&cursor, tree, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (!S_ISDIR(entry->status.st_mode) || !project_scan_is_copied(scan, entry)) {
            continue;
        }
        int parent = walk_cursor_parent(&cursor, entry->path);
        const struct timespec times[] = {entry->status.st_atim, entry->status.st_mtim};
        /* A copy made from HEAD need not have it. */
        if (parent >= 0 &&
            utimensat(parent, path_base(entry->path), times, AT_SYMLINK_NOFOLLOW) < 0 &&
            errno != ENOENT) {
            return error_errno(error, "cannot set the times of %s", entry->path);
        }
    }
    const struct stat *top = &scan->root_status;
    return futimens(cursor.top, (struct timespec[]){top->st_atim, top->st_mtim}) < 0
               ? error_errno(error, "cannot set the times of %s", tree)
               : 0;
}

/* Makes in the upper directory the counterpart of a directory in the overlay at `top`. */
static int make_upper(const struct project_scan *scan, size_t top, size_t index, const char *upper,
                      struct error *error)
{
    const struct project_scan_entry *entry = &scan->entries[index];
    if (index != top && make_upper(scan, top, entry->parent, upper, error) < 0) {
        return -1;
    }
    AUTO_FREE char *path = path_join(upper, path_below(entry->path, scan->entries[top].path));
    return copy_directory(AT_FDCWD, path, &entry->status, error) < 0 ? -1 : 0;
}

int copy_prepare_overlay(const struct project_scan *scan, size_t top, const char *scratch,
                         struct error *error)
{
    AUTO_FREE char *upper = path_join(scratch, "upper");
    AUTO_FREE char *work = path_join(scratch, "work");
    if (directory_make(work, 0700, error) < 0 || make_upper(scan, top, top, upper, error) < 0) {
        return -1;
    }
    for (size_t index = top + 1; index < scan->count && scan->entries[index].ignored == top;
         index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (!entry->hidden || scan->entries[entry->parent].hidden) {
            continue;
        }
        AUTO_FREE char *path = path_join(upper, path_below(entry->path, scan->entries[top].path));
        if (make_upper(scan, top, entry->parent, upper, error) < 0) {
            return -1;
        }
        if (entry->stand_in != NULL && write_stand_in(AT_FDCWD, path, entry, error) < 0) {
            return error_wrap(error, "cannot hide %s", entry->path);
        }
        if (entry->stand_in == NULL && mknod(path, S_IFCHR, 0) < 0) {
            return error_errno(error, "cannot hide %s", entry->path);
        }
    }
    return copy_hand_over(scratch, error);
}

static int hand_over_entry(void *context, const struct walk_entry *entry, struct error *error)
{
    return give_away(context, entry->directory, entry->name) < 0
               ? error_errno(error, "cannot set the owner of %s", entry->path)
               : WALK_ENTER;
}

int copy_hand_over(const char *path, struct error *error)
{
    struct copier copier = copier_prepare();
    struct walk_entry top = {.directory = AT_FDCWD, .name = path, .path = path};
    if (!copier.gives_away) {
        return 0;
    }
    if (hand_over_entry(&copier, &top, error) < 0) {
        return -1;
    }
    return lstat(path, &top.status) == 0 && S_ISDIR(top.status.st_mode)
               ? walk_tree(path, hand_over_entry, &copier, error)
               : 0;
}
