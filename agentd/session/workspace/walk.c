#include "agentd/session/workspace/walk.h"

#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };

struct walk {
    walk_visitor *visit;
    void *context;
    bool shallow;
};

static int walk_directory(const struct walk *walk, int directory, const char *path, unsigned depth,
                          struct error *error)
{
    if (depth > WALK_MAX_DEPTH) {
        return error_set(error, "directories are nested more than %d deep at %.200s",
                         WALK_MAX_DEPTH, path);
    }
    AUTO_STRINGS struct strings names = {0};
    if (directory_list_fd(directory, &names, error) < 0) {
        return error_wrap(error, "%s", path);
    }
    for (size_t index = 0; index < names.count; index++) {
        AUTO_FREE char *below = path_join(path, names.items[index]);
        struct walk_entry entry = {
            .directory = directory, .name = names.items[index], .path = below, .depth = depth};
        if (fstatat(directory, entry.name, &entry.status, AT_SYMLINK_NOFOLLOW) < 0) {
            if (errno == ENOENT) {
                continue;
            }
            return error_errno(error, "cannot examine %s", below);
        }
        int step = walk->visit(walk->context, &entry, error);
        if (step < 0) {
            return -1;
        }
        if (walk->shallow || step == WALK_ON ||
            (step == WALK_ENTER && !S_ISDIR(entry.status.st_mode))) {
            continue;
        }
        int flags = step == WALK_FOLLOW ? DIRECTORY_FLAGS & ~O_NOFOLLOW : DIRECTORY_FLAGS;
        AUTO_CLOSE int child = openat(directory, entry.name, flags);
        if (child < 0 && errno != ENOENT) {
            return error_errno(error, "cannot open %s", below);
        }
        if (child >= 0 && walk_directory(walk, child, below, depth + 1, error) < 0) {
            return -1;
        }
    }
    return 0;
}

int walk_tree(const char *top, walk_visitor *visit, void *context, struct error *error)
{
    AUTO_CLOSE int directory = open(top, DIRECTORY_FLAGS);
    if (directory < 0) {
        return error_errno(error, "cannot open %s", top);
    }
    return walk_directory(&(struct walk){visit, context, false}, directory, "", 0, error);
}

/* Opens the directory that the first `length` bytes of `path` name, or sets errno. */
static int open_below(int top, const char *path, size_t length)
{
    AUTO_FREE char *first = xstrndup(path, length);
    struct open_how how = {
        .flags = DIRECTORY_FLAGS,
        .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS,
    };
    /* A path that is too long for the kernel is opened in parts. */
    char *slash = length >= PATH_MAX ? memrchr(first, '/', PATH_MAX) : NULL;
    if (slash == NULL) {
        return (int)syscall(SYS_openat2, top, length > 0 ? first : ".", &how, sizeof(how));
    }
    AUTO_CLOSE int above = open_below(top, first, (size_t)(slash - first));
    return above < 0 ? -1 : open_below(above, slash + 1, strlen(slash + 1));
}

int walk_level(int top, const char *path, walk_visitor *visit, void *context, struct error *error)
{
    AUTO_CLOSE int directory = open_below(top, path, strlen(path));
    if (directory < 0) {
        return errno == ENOENT ? 0 : error_errno(error, "cannot open %s", path);
    }
    unsigned depth = path[0] != '\0';
    for (const char *slash = strchr(path, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        depth++;
    }
    return walk_directory(&(struct walk){visit, context, true}, directory, path, depth, error);
}

int walk_cursor_open(struct walk_cursor *cursor, const char *top, struct error *error)
{
    cursor->top = open(top, DIRECTORY_FLAGS);
    return cursor->top < 0 ? error_errno(error, "cannot open %s", top) : 0;
}

int walk_cursor_parent(struct walk_cursor *cursor, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (slash == NULL) {
        return cursor->top;
    }
    size_t length = (size_t)(slash - path);
    if (cursor->directory >= 0 && strlen(cursor->path) == length &&
        memcmp(cursor->path, path, length) == 0) {
        return cursor->directory;
    }
    free(cursor->path);
    cursor->path = xstrndup(path, length);
    fd_close(&cursor->directory);
    if (text_starts_with(path, "../") || strstr(path, "/../") != NULL) {
        errno = EXDEV;
        return -1;
    }
    cursor->directory = open_below(cursor->top, path, length);
    return cursor->directory;
}

bool walk_cursor_stat(struct walk_cursor *cursor, const char *path, struct stat *status)
{
    int parent = walk_cursor_parent(cursor, path);
    return parent >= 0 && fstatat(parent, path_base(path), status, AT_SYMLINK_NOFOLLOW) == 0;
}

void walk_cursor_finish(struct walk_cursor *cursor)
{
    fd_close(&cursor->top);
    fd_close(&cursor->directory);
    free(STEAL(cursor->path));
}

bool walk_reaches_directory(const char *top, const char *path)
{
    AUTO_WALK_CURSOR struct walk_cursor cursor = WALK_CURSOR_INIT;
    struct error ignored = {0};
    struct stat status;
    return walk_cursor_open(&cursor, top, &ignored) == 0 &&
           (path[0] == '\0' ||
            (walk_cursor_stat(&cursor, path, &status) && S_ISDIR(status.st_mode)));
}

bool walk_list_covers(const struct strings *sorted, const char *path)
{
    if (sorted->count == 0) {
        return false;
    }
    AUTO_FREE char *above = xstrdup(path);
    while (!strings_search(sorted, above)) {
        char *slash = strrchr(above, '/');
        if (slash == NULL) {
            return false;
        }
        *slash = '\0';
    }
    return true;
}
