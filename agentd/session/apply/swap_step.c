#include "agentd/session/apply/swap_step.h"

#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* The directory that holds a path, or -1 with errno set. */
static int open_parent(const char *top, const char *path)
{
    AUTO_WALK_CURSOR struct walk_cursor cursor = WALK_CURSOR_INIT;
    int parent = walk_cursor_open(&cursor, top, &(struct error){0}) < 0
                     ? -1
                     : walk_cursor_parent(&cursor, path);
    return parent < 0 ? -1 : fcntl(parent, F_DUPFD_CLOEXEC, 0);
}

/* Holes stay holes. */
static bool copy_bytes(int source, int target, off_t size)
{
    if (ioctl(target, FICLONE, source) == 0) {
        return true;
    }
    for (off_t offset = 0; (offset = lseek(source, offset, SEEK_DATA)) >= 0;) {
        off_t end = lseek(source, offset, SEEK_HOLE);
        if (end < 0 || lseek(target, offset, SEEK_SET) < 0 ||
            sendfile(target, source, &offset, (size_t)(end - offset)) <= 0) {
            return false;
        }
    }
    return errno == ENXIO && ftruncate(target, size) == 0;
}

/* A file made anew would open a private one to everybody. */
static bool inherit_access(const struct swap_step *step, int target, mode_t mode)
{
    AUTO_CLOSE int parent = open_parent(step->top, step->path);
    struct stat old;
    if (fstatat(parent, path_base(step->path), &old, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(old.st_mode)) {
        bool shares_group = fstat(parent, &old) == 0 && (old.st_mode & S_ISGID) != 0;
        return !shares_group || fchown(target, (uid_t)-1, old.st_gid) == 0 || errno == EPERM;
    }
    mode_t kept = old.st_mode & 0777;
    if (!step->edit->same_mode && ((kept ^ mode) & S_IXUSR) != 0) {
        kept = (kept & 0666) | ((mode & S_IXUSR) != 0 ? (kept & 0444) >> 2 : 0);
    }
    if (step->edit->own_mode) {
        kept &= mode | S_IRWXU;
    }
    /* Some file systems have neither owners nor modes. */
    return (fchown(target, old.st_uid, old.st_gid) == 0 || errno == EPERM || errno == EINVAL) &&
           (fchmod(target, kept) == 0 || errno == EPERM);
}

static bool stage_file(const struct swap_step *step)
{
    const char *name = path_base(step->path);
    AUTO_CLOSE int parent = open_parent(step->edit->source, step->path);
    char link[PATH_MAX] = "";
    if (readlinkat(parent, name, link, sizeof(link) - 1) > 0) {
        return symlink(link, step->aside) == 0;
    }
    AUTO_CLOSE int source = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (source < 0 || fstat(source, &status) < 0) {
        return false;
    }
    if (!S_ISREG(status.st_mode)) {
        errno = EINVAL;
        return false;
    }
    mode_t mode = status.st_mode & 0777;
    AUTO_CLOSE int target = open(step->aside, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (target < 0 || !copy_bytes(source, target, status.st_size) ||
        !inherit_access(step, target, mode)) {
        return false;
    }
    sync_file_range(target, 0, 0, SYNC_FILE_RANGE_WRITE);
    return true;
}

int swap_step_stage(struct swap_step *step, struct error *error)
{
    struct stat status;
    if (step->action != SWAP_PUT) {
        return 0;
    }
    if (!stage_file(step) || lstat(step->aside, &status) < 0) {
        return error_errno(error, "cannot write %s", step->path);
    }
    free(step->mark);
    step->mark = edit_mark(&status);
    return 0;
}

static bool move(int from, const char *old_name, int to, const char *new_name)
{
    if (renameat2(from, old_name, to, new_name, RENAME_NOREPLACE) == 0) {
        return true;
    }
    /* A network file system may lack the flag. */
    if (errno != EINVAL) {
        return false;
    }
    if (faccessat(to, new_name, F_OK, AT_SYMLINK_NOFOLLOW) == 0) {
        errno = EEXIST;
        return false;
    }
    return renameat(from, old_name, to, new_name) == 0;
}

static int refuse_files(void *context, const struct walk_entry *entry, struct error *error)
{
    (void)context;
    return S_ISDIR(entry->status.st_mode) ? WALK_ENTER : error_set(error, "%s", entry->path);
}

static bool has_mark(int directory, const char *name, const char *wanted)
{
    struct stat status;
    AUTO_FREE char *mark =
        fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? edit_mark(&status) : NULL;
    return text_equal(mark, wanted);
}

/* Looking after the move leaves no moment at which an editor's save could be lost. */
static int take(const struct swap_step *step, int parent, struct error *error)
{
    if (!move(parent, path_base(step->path), AT_FDCWD, step->aside)) {
        return error_errno(error, "cannot replace %s", step->path);
    }
    bool as_planned = step->mark[0] == '\0' ? walk_tree(step->aside, refuse_files, NULL, error) == 0
                                            : has_mark(AT_FDCWD, step->aside, step->mark);
    return as_planned ? 0 : error_set(error, "%s changed while it was being replaced", step->path);
}

int swap_step_run(const struct swap_step *step, struct error *error)
{
    if (step->action == SWAP_PRUNE || step->action == SWAP_KEEP_DIRECTORY) {
        return 0;
    }
    const char *name = path_base(step->path);
    AUTO_CLOSE int parent = open_parent(step->top, step->path);
    if (parent >= 0 && step->action == SWAP_TAKE) {
        return take(step, parent, error);
    }
    bool done = parent >= 0 &&
                (step->action == SWAP_PUT ? move(AT_FDCWD, step->aside, parent, name)
                                          : mkdirat(parent, name, 0777) == 0 || errno == EEXIST);
    return done ? 0 : error_errno(error, "cannot write %s", step->path);
}

static int put_back(const struct swap_step *step, int parent, struct strings *edited,
                    struct error *error)
{
    const char *name = path_base(step->path);
    if (parent >= 0 && move(AT_FDCWD, step->aside, parent, name)) {
        return 0;
    }
    if (parent >= 0 && errno != EEXIST) {
        return error_errno(error, "cannot put %s back from %s", step->path, step->aside);
    }
    /* If its directory has gone too, the original goes to the top. */
    AUTO_CLOSE int top = open_parent(step->top, name);
    strings_add(edited, step->path);
    for (unsigned number = 1;; number++) {
        AUTO_FREE char *beside = number == 1 ? xasprintf("%.200s.before-chock", name)
                                             : xasprintf("%.200s.before-chock-%u", name, number);
        if (move(AT_FDCWD, step->aside, parent >= 0 ? parent : top, beside)) {
            return 0;
        }
        if (errno != EEXIST) {
            return error_errno(error, "cannot put %s back from %s", step->path, step->aside);
        }
    }
}

static int take_back(const struct swap_step *step, int parent, struct strings *edited,
                     struct error *error)
{
    const char *name = path_base(step->path);
    AUTO_FREE char *side = path_parent(step->aside);
    if (faccessat(parent, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0) {
        return 0;
    }
    /* Without the side directory there is no original to put in its place. */
    if (!has_mark(parent, name, step->mark) || !file_exists(side)) {
        strings_add(edited, step->path);
        return 0;
    }
    return move(parent, name, AT_FDCWD, step->aside)
               ? 0
               : error_errno(error, "cannot take %s back", step->path);
}

int swap_step_undo(const struct swap_step *step, struct strings *edited, struct error *error)
{
    bool is_aside = file_exists(step->aside);
    AUTO_CLOSE int parent = open_parent(step->top, step->path);
    if (step->action == SWAP_MAKE_DIRECTORY) {
        unlinkat(parent, path_base(step->path), AT_REMOVEDIR);
    } else if (step->action == SWAP_TAKE && is_aside) {
        return put_back(step, parent, edited, error);
    } else if (step->action == SWAP_PUT && !is_aside) {
        return take_back(step, parent, edited, error);
    }
    return 0;
}
