/* Moving through a directory tree by descriptor, following no link unless asked to. */
#pragma once

#include "common/base/file.h"

#include <sys/stat.h>

enum { WALK_MAX_DEPTH = 200 };

struct walk_entry {
    int directory; /* The parent. */
    const char *name;
    const char *path; /* From the top of the walk. */
    struct stat status;
    unsigned depth; /* 0 directly in the top. */
};

enum { WALK_ON = 0, WALK_ENTER = 1, WALK_FOLLOW = 2 };

/* Returns WALK_ON, WALK_ENTER to go into a directory, WALK_FOLLOW to do so through a link, or -1.
 */
typedef int walk_visitor(void *context, const struct walk_entry *entry, struct error *error);

/* Visits parents before their children. Entries that vanish on the way are passed over. */
int walk_tree(const char *top, walk_visitor *visit, void *context, struct error *error);

/*
 * Visits what one directory below `top` holds, and goes no deeper. `path` is "" for `top` itself.
 * No link is followed on the way, and a directory that has vanished holds nothing.
 */
int walk_level(int top, const char *path, walk_visitor *visit, void *context, struct error *error);

/* Finds paths below one directory. Neighbouring paths cost no system call. */
struct walk_cursor {
    int top;
    int directory;
    char *path;
};

#define AUTO_WALK_CURSOR CLEANUP(walk_cursor_finish)
#define WALK_CURSOR_INIT           \
    {                              \
        .top = -1, .directory = -1 \
    }

int walk_cursor_open(struct walk_cursor *cursor, const char *top, struct error *error);

/* The directory that holds `path`, lent until the next call, or -1 with errno set. */
int walk_cursor_parent(struct walk_cursor *cursor, const char *path);

/* As lstat, but no link is followed on the way either. */
bool walk_cursor_stat(struct walk_cursor *cursor, const char *path, struct stat *status);

void walk_cursor_finish(struct walk_cursor *cursor);

/* Whether `path` is a directory below `top`, with no link on the way. */
bool walk_reaches_directory(const char *top, const char *path);

/* Whether a sorted list holds `path` or one of its parents. */
bool walk_list_covers(const struct strings *sorted, const char *path);
