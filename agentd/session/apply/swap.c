#include "agentd/session/apply/swap.h"

#include "agentd/session/apply/swap_step.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/parallel.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/crypto/random.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SIDE_NAME_BYTES = 8 };

struct planner {
    struct swap *swap;
    const struct edits *edits;
    char *name; /* Ends each side directory's. It is random, so that no work can hold that path. */
    struct walk_cursor real;
    char *side; /* For the edit in hand. */
};

static void planner_finish(struct planner *planner)
{
    walk_cursor_finish(&planner->real);
    free(planner->name);
    free(planner->side);
}

static bool can_rename_between(const char *left, const char *right)
{
    struct statx one;
    struct statx other;
    return statx(AT_FDCWD, left, 0, STATX_MNT_ID, &one) == 0 &&
           statx(AT_FDCWD, right, 0, STATX_MNT_ID, &other) == 0 &&
           one.stx_mnt_id == other.stx_mnt_id && one.stx_dev_major == other.stx_dev_major &&
           one.stx_dev_minor == other.stx_dev_minor;
}

/* The git directory is best, since no watcher and no `git clean` looks there. */
static void choose_side(struct planner *planner, const char *path)
{
    const struct edits *edits = planner->edits;
    AUTO_FREE char *place = xstrdup(edits->top);
    for (const char *end = strchr(path, '/'); end != NULL; end = strchr(end + 1, '/')) {
        AUTO_FREE char *below = xasprintf("%s/%.*s", edits->top, (int)(end - path), path);
        struct stat status;
        if (lstat(below, &status) < 0 || !S_ISDIR(status.st_mode)) {
            break;
        }
        if (!can_rename_between(place, below)) {
            text_replace(&place, below);
        }
    }
    bool in_git = edits->git_directory != NULL && can_rename_between(edits->git_directory, place);
    free(planner->side);
    planner->side =
        xasprintf("%s/.chock-apply-%s", in_git ? edits->git_directory : place, planner->name);
    strings_add_unique(&planner->swap->sides, planner->side);
}

static struct swap_step *add_step(struct planner *planner, enum swap_action action,
                                  const char *path, const char *mark)
{
    struct swap *swap = planner->swap;
    struct swap_step *step = ARRAY_PUSH(swap->steps, swap->count);
    *step = (struct swap_step){
        .action = action,
        .top = xstrdup(planner->edits->top),
        .path = xstrdup(path),
        .aside = xasprintf("%s/%zu", planner->side, swap->count),
        .mark = xstrdup(mark),
    };
    return step;
}

static bool is_directory(struct planner *planner, const char *path)
{
    struct stat status;
    return walk_cursor_stat(&planner->real, path, &status) && S_ISDIR(status.st_mode);
}

/* The edits are sorted, so the one before has made the directories that the two share. */
static void add_parents(struct planner *planner, const char *path, const char *previous)
{
    for (const char *end = strchr(path, '/'); end != NULL; end = strchr(end + 1, '/')) {
        AUTO_FREE char *above = xstrndup(path, (size_t)(end - path));
        if (!path_is_within(previous, above) && !is_directory(planner, above)) {
            add_step(planner, SWAP_MAKE_DIRECTORY, above, "");
        }
    }
}

static void add_arrival(struct planner *planner, const struct edit *edit)
{
    bool has_directory = is_directory(planner, edit->path);
    if (edit->found != NULL) {
        add_step(planner, SWAP_TAKE, edit->path, edit->found);
    } else if (has_directory && edit->kind == EDIT_WRITE) {
        add_step(planner, SWAP_TAKE, edit->path, "");
    }
    if (edit->kind == EDIT_WRITE) {
        add_step(planner, SWAP_PUT, edit->path, "")->edit = edit;
    } else {
        add_step(planner, has_directory ? SWAP_KEEP_DIRECTORY : SWAP_MAKE_DIRECTORY, edit->path,
                 "");
    }
}

int swap_plan(struct swap *swap, const struct edits *edits, struct error *error)
{
    CLEANUP(planner_finish)
    struct planner planner = {swap, edits, random_hex(SIDE_NAME_BYTES), WALK_CURSOR_INIT, NULL};
    if (walk_cursor_open(&planner.real, edits->top, error) < 0) {
        return -1;
    }
    for (size_t index = edits->count; index-- > 0;) {
        const struct edit *edit = &edits->items[index];
        if (edit->kind == EDIT_REMOVE) {
            choose_side(&planner, edit->path);
            if (edit->found != NULL) {
                add_step(&planner, SWAP_TAKE, edit->path, edit->found);
            }
            add_step(&planner, SWAP_PRUNE, edit->path, "");
        }
    }
    const char *previous = "";
    for (size_t index = 0; index < edits->count; index++) {
        const struct edit *edit = &edits->items[index];
        if (edit->kind != EDIT_REMOVE) {
            choose_side(&planner, edit->path);
            add_parents(&planner, edit->path, previous);
            add_arrival(&planner, edit);
            previous = edit->path;
        }
    }
    return 0;
}

/* A link has nothing to sync, and a directory may have been moved away. */
static int sync_one(void *context, size_t index, struct error *error)
{
    const char *path = ((const struct strings *)context)->items[index];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && fsync(fd) < 0 && errno != EINVAL ? error_errno(error, "cannot sync %s", path)
                                                       : 0;
}

/* Syncs that are under way together share the disk's flushes. */
static int sync_with_sides(const struct swap *swap, struct strings *paths, struct error *error)
{
    strings_add_vector(paths, strings_vector(&swap->sides));
    strings_sort_unique(paths);
    return parallel_run(paths->count, sync_one, paths, error);
}

int swap_stage(struct swap *swap, struct error *error)
{
    AUTO_STRINGS struct strings staged = {0};
    for (size_t index = 0; index < swap->sides.count; index++) {
        if (mkdir(swap->sides.items[index], 0700) < 0) {
            return error_errno(error, "cannot make the directory %s", swap->sides.items[index]);
        }
    }
    for (size_t index = 0; index < swap->count; index++) {
        if (swap_step_stage(&swap->steps[index], error) < 0) {
            return -1;
        }
        if (swap->steps[index].action == SWAP_PUT) {
            strings_add(&staged, swap->steps[index].aside);
        }
    }
    return sync_with_sides(swap, &staged, error);
}

static int sync_directories(const struct swap *swap, struct error *error)
{
    AUTO_STRINGS struct strings directories = {0};
    for (size_t index = 0; index < swap->count; index++) {
        AUTO_FREE char *parent = path_parent(swap->steps[index].path);
        strings_addf(&directories, "%s/%s", swap->steps[index].top, parent);
    }
    return sync_with_sides(swap, &directories, error);
}

int swap_run(const struct swap *swap, struct error *error)
{
    for (size_t index = 0; index < swap->count; index++) {
        if (swap_step_run(&swap->steps[index], error) < 0) {
            return -1;
        }
    }
    return sync_directories(swap, error);
}

int swap_undo(const struct swap *swap, struct strings *edited, struct error *error)
{
    for (size_t index = swap->count; index-- > 0;) {
        if (swap_step_undo(&swap->steps[index], edited, error) < 0) {
            return -1;
        }
    }
    strings_sort_unique(edited);
    return sync_directories(swap, error);
}

/* As git does, this removes the directories that a removal left empty. */
static void prune(const struct swap_step *step, const struct strings *kept)
{
    AUTO_WALK_CURSOR struct walk_cursor real = WALK_CURSOR_INIT;
    AUTO_FREE char *path = xstrdup(step->path);
    walk_cursor_open(&real, step->top, &(struct error){0});
    for (char *end = path + strlen(path); end != NULL; end = strrchr(path, '/')) {
        *end = '\0';
        if (strings_search(kept, path) ||
            (unlinkat(walk_cursor_parent(&real, path), path_base(path), AT_REMOVEDIR) < 0 &&
             errno != ENOENT)) {
            break;
        }
    }
}

int swap_clean(const struct swap *swap, bool stands, struct error *error)
{
    AUTO_STRINGS struct strings kept = {0};
    for (size_t index = 0; index < swap->count; index++) {
        enum swap_action action = swap->steps[index].action;
        if (action == SWAP_MAKE_DIRECTORY || action == SWAP_KEEP_DIRECTORY) {
            strings_add(&kept, swap->steps[index].path);
        }
    }
    strings_sort(&kept);
    for (size_t index = 0; stands && index < swap->count; index++) {
        if (swap->steps[index].action == SWAP_PRUNE) {
            prune(&swap->steps[index], &kept);
        }
    }
    for (size_t index = 0; index < swap->sides.count; index++) {
        if (tree_remove(swap->sides.items[index], error) < 0) {
            return -1;
        }
    }
    return 0;
}

cJSON *swap_to_json(const struct swap *swap)
{
    cJSON *json = json_object();
    cJSON *steps = json_set(json, "steps", json_array());
    json_set_bytes_list(json, "sides", &swap->sides);
    for (size_t index = 0; index < swap->count; index++) {
        const struct swap_step *step = &swap->steps[index];
        cJSON *item = json_push(steps, json_object());
        json_set_integer(item, "action", step->action);
        json_set_bytes(item, "top", step->top);
        json_set_bytes(item, "path", step->path);
        json_set_bytes(item, "aside", step->aside);
        json_set_bytes(item, "mark", step->mark);
    }
    return json;
}

int swap_from_json(const cJSON *json, struct swap *swap, struct error *error)
{
    JSON_FOR (item, json_get(json, "steps")) {
        struct swap_step *step = ARRAY_PUSH(swap->steps, swap->count);
        step->action = (enum swap_action)json_integer(item, "action", SWAP_KEEP_DIRECTORY);
        if (json_need_bytes(item, "top", &step->top, error) < 0 ||
            json_need_bytes(item, "path", &step->path, error) < 0 ||
            json_need_bytes(item, "aside", &step->aside, error) < 0 ||
            json_need_bytes(item, "mark", &step->mark, error) < 0) {
            return -1;
        }
    }
    return json_need_bytes_list(json, "sides", &swap->sides, error);
}

void swap_finish(struct swap *swap)
{
    for (size_t index = 0; index < swap->count; index++) {
        free(swap->steps[index].top);
        free(swap->steps[index].path);
        free(swap->steps[index].aside);
        free(swap->steps[index].mark);
    }
    free(swap->steps);
    strings_finish(&swap->sides);
    *swap = (struct swap){0};
}
