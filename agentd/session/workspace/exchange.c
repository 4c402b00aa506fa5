#include "agentd/session/workspace/exchange.h"

#include "agentd/session/workspace/walk.h"
#include "common/base/json.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define PLAN "exchange.json"

enum { PLAN_VERSION = 1, PLAN_LIMIT = 1 << 30 };

int exchange_abandon(const struct store *store, struct error *error)
{
    /* The plan goes first, or a part of STORE_NEXT could be taken for the whole. */
    return store_clear(
        store, (const char *const[]){STORE_NEXT "/" PLAN, STORE_NEXT, STORE_PREVIOUS, NULL}, error);
}

int exchange_prepare(const struct store *store, const struct strings *moved,
                     const struct strings *dropped, struct error *error)
{
    AUTO_FREE char *previous = store_path(store, STORE_PREVIOUS);
    AUTO_FREE char *path = store_path(store, STORE_NEXT "/" PLAN);
    AUTO_JSON cJSON *plan = json_object();
    json_set_integer(plan, "version", PLAN_VERSION);
    json_set_bytes_list(plan, "moved", moved);
    json_set_bytes_list(plan, "dropped", dropped);
    return directory_make(previous, 0700, error) < 0 ? -1
                                                     : json_write_file(path, plan, 0600, error);
}

/* A session can leave a directory read-only, and one that changes its parent must be writable. */
static int move_entry(int from, int to, const char *name)
{
    struct stat parent;
    struct stat entry;
    if (renameat(from, name, to, name) == 0) {
        return 0;
    }
    if (errno != EACCES || fstat(from, &parent) < 0 || fchmod(from, parent.st_mode | S_IRWXU) < 0 ||
        fstatat(from, name, &entry, AT_SYMLINK_NOFOLLOW) < 0) {
        return -1;
    }
    if (!S_ISDIR(entry.st_mode)) {
        return renameat(from, name, to, name);
    }
    return fchmodat(from, name, entry.st_mode | S_IRWXU, AT_SYMLINK_NOFOLLOW) < 0 ||
                   renameat(from, name, to, name) < 0
               ? -1
               : fchmodat(to, name, entry.st_mode, AT_SYMLINK_NOFOLLOW);
}

/* The trees change places only after the last move, so without both there is nothing left to do. */
static int move_paths(const struct store *store, const struct strings *paths, struct error *error)
{
    AUTO_FREE char *old_tree = store_path(store, STORE_TREE);
    AUTO_FREE char *new_tree = store_path(store, STORE_EXCHANGE "/" STORE_TREE);
    AUTO_WALK_CURSOR struct walk_cursor source = WALK_CURSOR_INIT;
    AUTO_WALK_CURSOR struct walk_cursor target = WALK_CURSOR_INIT;
    if (!file_exists(old_tree) || !file_exists(new_tree)) {
        return 0;
    }
    if (walk_cursor_open(&source, old_tree, error) < 0 ||
        walk_cursor_open(&target, new_tree, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < paths->count; index++) {
        const char *path = paths->items[index];
        struct stat status;
        if (!walk_cursor_stat(&source, path, &status) &&
            (errno == ENOENT || errno == ENOTDIR || errno == ELOOP)) {
            continue;
        }
        int from = walk_cursor_parent(&source, path);
        int to = from < 0 ? -1 : walk_cursor_parent(&target, path);
        if (to < 0 || move_entry(from, to, path_base(path)) < 0) {
            return error_errno(error, "cannot move %s", path);
        }
    }
    return 0;
}

static int retire(const struct store *store, const char *name, struct error *error)
{
    AUTO_FREE char *path = store_path(store, name);
    AUTO_FREE char *retired = xasprintf("%s/" STORE_PREVIOUS "/%s", store->directory, name);
    if (!file_exists(path) || rename(path, retired) == 0) {
        return 0;
    }
    if (errno == EACCES && chmod(path, 0700) == 0 && rename(path, retired) == 0) {
        return 0;
    }
    return error_errno(error, "cannot move %s", path);
}

static int replace_entries(const struct store *store, const char *exchange,
                           const struct strings *dropped, struct error *error)
{
    AUTO_STRINGS struct strings names = {0};
    if (directory_list(exchange, &names, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < dropped->count; index++) {
        if (retire(store, dropped->items[index], error) < 0) {
            return -1;
        }
    }
    for (size_t index = 0; index < names.count; index++) {
        const char *name = names.items[index];
        AUTO_FREE char *source = path_join(exchange, name);
        AUTO_FREE char *target = store_path(store, name);
        if (text_equal(name, PLAN)) {
            continue;
        }
        if (retire(store, name, error) < 0) {
            return -1;
        }
        if (rename(source, target) < 0) {
            return error_errno(error, "cannot move %s", source);
        }
    }
    return 0;
}

static int follow_plan(const struct store *store, const char *exchange, struct error *error)
{
    AUTO_FREE char *path = path_join(exchange, PLAN);
    AUTO_JSON cJSON *plan = NULL;
    AUTO_STRINGS struct strings moved = {0};
    AUTO_STRINGS struct strings dropped = {0};
    if (!file_exists(path)) {
        return 0;
    }
    if (json_read_file(path, PLAN_LIMIT, &plan, error) < 0 ||
        json_need_version(plan, PLAN_VERSION, error) < 0 ||
        json_need_bytes_list(plan, "moved", &moved, error) < 0 ||
        json_need_bytes_list(plan, "dropped", &dropped, error) < 0 ||
        move_paths(store, &moved, error) < 0 ||
        replace_entries(store, exchange, &dropped, error) < 0) {
        return -1;
    }
    return tree_remove(path, error);
}

int exchange_complete(const struct store *store, struct error *error)
{
    AUTO_FREE char *exchange = store_path(store, STORE_EXCHANGE);
    if (!file_exists(exchange)) {
        return 0;
    }
    if (follow_plan(store, exchange, error) < 0 ||
        (rmdir(exchange) < 0 && error_errno(error, "cannot remove %s", exchange) < 0)) {
        error->number = error->number == ENOENT ? 0 : error->number; /* The work is there. */
        return error_wrap(error, "cannot finish rearranging the kept work in %s", store->directory);
    }
    return 0;
}

int exchange_commit(const struct store *store, struct error *error)
{
    AUTO_FREE char *next = store_path(store, STORE_NEXT);
    AUTO_FREE char *exchange = store_path(store, STORE_EXCHANGE);
    if (rename(next, exchange) < 0) {
        return error_errno(error, "cannot move %s", next);
    }
    return directory_sync(store->directory, error) < 0 ? -1 : exchange_complete(store, error);
}
