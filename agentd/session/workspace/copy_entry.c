#include "agentd/session/workspace/copy_entry.h"

#include "common/base/path.h"
#include "sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { NEW_FILE = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, BLOCK_BYTES = 512 };

static struct sandbox_identity owner;
static bool gives_away;

static void find_owner(void)
{
    owner = sandbox_identity();
    gives_away = owner.uid != geteuid();
}

int copy_entry_give_away(int directory, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_owner);
    return gives_away ? fchownat(directory, name, owner.uid, owner.gid, AT_SYMLINK_NOFOLLOW) : 0;
}

/* Copies the bytes from `start` to `end`, or fewer if the file has shrunk. */
static int copy_range(int source, int target, off_t start, off_t end)
{
    off_t written = start;
    while (start < end &&
           copy_file_range(source, &start, target, &written, (size_t)(end - start), 0) > 0) {
    }
    /* Not every pair of file systems can do that. A real fault shows again below. */
    while (start < end) {
        char chunk[65536];
        size_t most = (size_t)MIN(end - start, (off_t)sizeof(chunk));
        ssize_t count = TEMP_FAILURE_RETRY(pread(source, chunk, most, start));
        if (count > 0) {
            count = TEMP_FAILURE_RETRY(pwrite(target, chunk, (size_t)count, start));
        }
        if (count <= 0) {
            return (int)count;
        }
        start += count;
    }
    return 0;
}

static int copy_contents(int source, int target, const struct stat *status)
{
    if (status->st_blocks * BLOCK_BYTES >= status->st_size) {
        return copy_range(source, target, 0, status->st_size);
    }
    off_t hole = 0;
    for (off_t data = 0; (data = lseek(source, hole, SEEK_DATA)) >= 0;) {
        hole = lseek(source, data, SEEK_HOLE);
        if (hole < 0 || copy_range(source, target, data, hole) < 0) {
            return -1;
        }
    }
    return errno == ENXIO ? ftruncate(target, status->st_size) : -1;
}

/* These two return 1 if they made the entry, 0 if its original has gone, and -1 with errno set. */
static int copy_regular(int from, int to, const char *name, enum copy_times times)
{
    AUTO_CLOSE int source = openat(from, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (source < 0 || fstat(source, &status) < 0) {
        return errno == ENOENT ? 0 : -1;
    }
    if (!S_ISREG(status.st_mode)) {
        return 0;
    }
    AUTO_CLOSE int target = openat(to, name, NEW_FILE, 0600);
    const struct timespec same[] = {status.st_atim, status.st_mtim};
    return target < 0 || copy_contents(source, target, &status) < 0 ||
                   fchmod(target, (status.st_mode & 0777) | S_IRUSR) < 0 ||
                   (times == COPY_SAME_TIMES && futimens(target, same) < 0)
               ? -1
               : 1;
}

static int copy_link(int from, int to, const char *name, const struct stat *status,
                     enum copy_times times)
{
    char text[PATH_MAX + 1] = "";
    if (readlinkat(from, name, text, PATH_MAX) < 0) {
        return errno == ENOENT ? 0 : -1;
    }
    const struct timespec same[] = {status->st_atim, status->st_mtim};
    return symlinkat(text, to, name) < 0 ||
                   (times == COPY_SAME_TIMES && utimensat(to, name, same, AT_SYMLINK_NOFOLLOW) < 0)
               ? -1
               : 1;
}

static int copy_directory(int to, const char *name, mode_t mode)
{
    return mkdirat(to, name, 0700) < 0 || fchmodat(to, name, (mode & 0777) | S_IRWXU, 0) < 0 ? -1
                                                                                             : 1;
}

int copy_entry_known(struct walk_cursor *from, struct walk_cursor *to, const char *path,
                     const struct stat *status, enum copy_times times, struct error *error)
{
    const char *name = path_base(path);
    int target = walk_cursor_parent(to, path);
    if (target < 0) {
        return error_errno(error, "cannot open the directory for %s", path);
    }
    int made = 0;
    if (S_ISDIR(status->st_mode)) {
        made = copy_directory(target, name, status->st_mode);
    } else if (S_ISCHR(status->st_mode) && status->st_rdev == 0) {
        made = mknodat(target, name, S_IFCHR, 0) < 0 ? -1 : 1;
    } else if (walk_cursor_parent(from, path) < 0) {
        made = errno == ENOENT ? 0 : -1;
    } else if (S_ISLNK(status->st_mode)) {
        made = copy_link(walk_cursor_parent(from, path), target, name, status, times);
    } else if (S_ISREG(status->st_mode)) {
        made = copy_regular(walk_cursor_parent(from, path), target, name, times);
    }
    return made < 0 || (made > 0 && copy_entry_give_away(target, name) < 0)
               ? error_errno(error, "cannot copy %s", path)
               : made;
}

/* Returns 0 if there is no such entry, else 1. */
static int examine(struct walk_cursor *tree, const char *path, struct stat *status,
                   struct error *error)
{
    if (walk_cursor_stat(tree, path, status)) {
        return 1;
    }
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP
               ? 0
               : error_errno(error, "cannot examine %s", path);
}

int copy_entry(struct walk_cursor *from, struct walk_cursor *to, const char *path,
               enum copy_times times, struct error *error)
{
    struct stat status;
    int found = examine(from, path, &status, error);
    return found > 0 ? copy_entry_known(from, to, path, &status, times, error) : found;
}

int copy_entry_write(struct walk_cursor *to, const char *path, const char *text, size_t length,
                     mode_t mode, struct error *error)
{
    int directory = walk_cursor_parent(to, path);
    AUTO_CLOSE int fd = directory < 0 ? -1 : openat(directory, path_base(path), NEW_FILE, 0600);
    if (fd < 0 || fchmod(fd, (mode & 0777) | S_IRUSR) < 0 ||
        copy_entry_give_away(directory, path_base(path)) < 0) {
        return error_errno(error, "cannot create %s", path);
    }
    return fd_write_all(fd, text, length, error) < 0 ? error_wrap(error, "%s", path) : 0;
}

/* A session can take away the right to write in a directory. */
static int open_writable_parent(struct walk_cursor *tree, const char *path)
{
    int directory = walk_cursor_parent(tree, path);
    struct stat status;
    return directory < 0 || fstat(directory, &status) < 0 ||
                   ((status.st_mode & S_IWUSR) == 0 &&
                    fchmod(directory, (status.st_mode & 0777) | S_IRWXU) < 0)
               ? -1
               : directory;
}

int copy_entry_remove(struct walk_cursor *tree, const char *path, struct error *error)
{
    int directory = open_writable_parent(tree, path);
    if (directory < 0) {
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP
                   ? 0
                   : error_errno(error, "cannot remove %s", path);
    }
    return tree_remove_at(directory, path_base(path), error) < 0 ? error_wrap(error, "%s", path)
                                                                 : 0;
}

static int copy_path(struct walk_cursor *from, struct walk_cursor *to, const char *path,
                     enum copy_times times, struct error *error)
{
    struct stat original;
    struct stat present;
    int found = examine(from, path, &original, error);
    if (found <= 0) {
        return found < 0 ? -1 : copy_entry_remove(to, path, error);
    }
    if (S_ISDIR(original.st_mode) && walk_cursor_stat(to, path, &present) &&
        S_ISDIR(present.st_mode)) {
        return 0;
    }
    if (strchr(path, '/') != NULL && walk_cursor_parent(to, path) < 0) {
        AUTO_FREE char *parent = path_parent(path);
        if (copy_path(from, to, parent, times, error) < 0) {
            return -1;
        }
    }
    return copy_entry_remove(to, path, error) < 0 ||
                   copy_entry_known(from, to, path, &original, times, error) < 0
               ? -1
               : 0;
}

int copy_paths(const char *from, const char *to, const struct strings *paths, enum copy_times times,
               struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor source = WALK_CURSOR_INIT;
    AUTO_WALK_CURSOR struct walk_cursor target = WALK_CURSOR_INIT;
    if (walk_cursor_open(&source, from, error) < 0 || walk_cursor_open(&target, to, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < paths->count; index++) {
        if (paths->items[index][0] != '\0' &&
            copy_path(&source, &target, paths->items[index], times, error) < 0) {
            return -1;
        }
    }
    return 0;
}
