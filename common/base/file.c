#include "common/base/file.h"

#include "common/base/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

void fd_close(int *fd)
{
    if (*fd >= 0) {
        int saved = errno;
        close(*fd);
        errno = saved;
    }
    *fd = -1;
}

int fd_steal(int *fd)
{
    int stolen = *fd;
    *fd = -1;
    return stolen;
}

/* After a failed read or write: whether to try again, having waited if that is what it takes. */
static bool should_retry(int fd, short events)
{
    if (errno == EAGAIN) {
        struct pollfd ready = {.fd = fd, .events = events};
        return poll(&ready, 1, -1) >= 0 || errno == EINTR;
    }
    return errno == EINTR;
}

int fd_read_all(int fd, size_t limit, struct buffer *out, struct error *error)
{
    char chunk[16384];
    size_t total = 0;
    for (;;) {
        ssize_t count = read(fd, chunk, sizeof(chunk));
        if (count == 0) {
            return 0;
        }
        if (count < 0) {
            if (should_retry(fd, POLLIN)) {
                continue;
            }
            return error_errno(error, "cannot read");
        }
        total += (size_t)count;
        bool fits = total <= limit && buffer_append(out, chunk, (size_t)count);
        explicit_bzero(chunk, (size_t)count);
        if (!fits) {
            error_set(error, "larger than the limit of %zu bytes", limit);
            error->number = EFBIG;
            return -1;
        }
    }
}

int fd_write_all(int fd, const void *bytes, size_t length, struct error *error)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = write(fd, (const char *)bytes + done, length - done);
        if (count >= 0) {
            done += (size_t)count;
        } else if (!should_retry(fd, POLLOUT)) {
            return error_errno(error, "cannot write");
        }
    }
    return 0;
}

int file_read(const char *path, size_t limit, struct buffer *out, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0) {
        return error_errno(error, "cannot open %s", path);
    }
    return fd_read_all(fd, limit, out, error) < 0 ? error_wrap(error, "%s", path) : 0;
}

static int fill(int fd, const void *bytes, size_t length, mode_t mode, struct error *error)
{
    if (fd_write_all(fd, bytes, length, error) < 0) {
        return -1;
    }
    return fchmod(fd, mode) < 0 || fsync(fd) < 0 ? error_errno(error, "cannot write") : 0;
}

static int publish(const char *path, const void *bytes, size_t length, mode_t mode, bool replace,
                   struct error *error)
{
    AUTO_FREE char *directory = path_parent(path);
    AUTO_FREE char *temporary = path_join(directory, ".new-XXXXXX");
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0) {
        return error_errno(error, "cannot create %s", path);
    }
    int result = 0;
    if (fill(fd, bytes, length, mode, error) < 0) {
        result = error_wrap(error, "%s", path);
    } else if ((replace ? rename(temporary, path) : link(temporary, path)) < 0) {
        result = error_errno(error, "cannot create %s", path);
    }
    if (result < 0 || !replace) {
        unlink(temporary);
    }
    return result < 0 ? -1 : directory_sync(directory, error);
}

int file_replace(const char *path, const void *bytes, size_t length, mode_t mode,
                 struct error *error)
{
    return publish(path, bytes, length, mode, true, error);
}

int file_create(const char *path, const void *bytes, size_t length, mode_t mode,
                struct error *error)
{
    return publish(path, bytes, length, mode, false, error);
}

bool file_exists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

int file_lock(const char *path, bool wait, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, wait ? LOCK_EX : LOCK_EX | LOCK_NB)) < 0) {
        return error_errno(error, "cannot lock %s", path);
    }
    return fd_steal(&fd);
}

int directory_make(const char *path, mode_t mode, struct error *error)
{
    int made = mkdir(path, mode);
    if (made < 0 && errno == ENOENT && strchr(path, '/') != NULL) {
        AUTO_FREE char *parent = path_parent(path);
        if (directory_make(parent, mode, error) < 0) {
            return -1;
        }
        made = mkdir(path, mode);
    }
    int number = errno;
    struct stat status;
    if (made == 0 || (stat(path, &status) == 0 && S_ISDIR(status.st_mode))) {
        return 0;
    }
    errno = number;
    return error_errno(error, "cannot make the directory %s", path);
}

int directory_sync(const char *path, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || fsync(fd) < 0 ? error_errno(error, "cannot sync %s", path) : 0;
}

int directory_list_fd(int directory, struct strings *names, struct error *error)
{
    AUTO_CLOSE int fd = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char chunk[16384];
    ssize_t length = fd < 0 ? -1 : getdents64(fd, chunk, sizeof(chunk));
    for (; length > 0; length = getdents64(fd, chunk, sizeof(chunk))) {
        for (const char *next = chunk; next < chunk + length;) {
            const struct dirent64 *entry = (const void *)next;
            next += entry->d_reclen;
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
                strings_add(names, entry->d_name);
            }
        }
    }
    /* A directory that has been removed is empty. */
    if (length < 0 && (fd < 0 || errno != ENOENT)) {
        return error_errno(error, "cannot list the directory");
    }
    strings_sort(names);
    return 0;
}

int directory_list(const char *path, struct strings *names, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) {
        return error_errno(error, "cannot open %s", path);
    }
    return directory_list_fd(fd, names, error) < 0 ? error_wrap(error, "%s", path) : 0;
}

enum { DEEPEST_REMOVAL = 48 };

struct removal {
    int top;
    unsigned long hoisted;
};

/* Moves a directory up to the top, so that depth costs neither stack nor descriptors. */
static int hoist(struct removal *removal, int parent, const char *name, struct error *error)
{
    for (;;) {
        AUTO_FREE char *target = xasprintf("deep-%lu", removal->hoisted++);
        if (faccessat(removal->top, target, F_OK, AT_SYMLINK_NOFOLLOW) < 0) {
            return renameat(parent, name, removal->top, target) < 0
                       ? error_errno(error, "cannot move %s", name)
                       : 0;
        }
    }
}

static int remove_entry(struct removal *removal, int parent, const char *name, unsigned depth,
                        struct error *error)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT) {
        return 0;
    }
    if (errno != EISDIR) {
        return error_errno(error, "cannot remove %s", name);
    }
    if (faccessat(parent, name, R_OK | W_OK | X_OK, 0) < 0 &&
        fchmodat(parent, name, 0700, AT_SYMLINK_NOFOLLOW) < 0) {
        return error_errno(error, "cannot make %s removable", name);
    }
    if (depth == DEEPEST_REMOVAL) {
        return hoist(removal, parent, name, error);
    }
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0) {
        return error_errno(error, "cannot open %s", name);
    }
    if (depth == 0) {
        removal->top = fd;
    }
    unsigned long hoisted = 0;
    do {
        hoisted = removal->hoisted;
        AUTO_STRINGS struct strings names = {0};
        if (directory_list_fd(fd, &names, error) < 0) {
            return -1;
        }
        for (size_t index = 0; index < names.count; index++) {
            if (remove_entry(removal, fd, names.items[index], depth + 1, error) < 0) {
                return -1;
            }
        }
    } while (depth == 0 && hoisted != removal->hoisted);
    return unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno != ENOENT
               ? error_errno(error, "cannot remove %s", name)
               : 0;
}

int tree_remove_at(int directory, const char *name, struct error *error)
{
    return remove_entry(&(struct removal){.top = -1}, directory, name, 0, error);
}

int tree_remove(const char *path, struct error *error)
{
    return tree_remove_at(AT_FDCWD, path, error) < 0 ? error_wrap(error, "%s", path) : 0;
}
