#include "agentd/session/workspace/quick_check.h"

#include "agentd/session/workspace/walk.h"

struct look {
    struct quick_check *check;
    struct timespec began;
};

static int note_entry(void *context, const struct walk_entry *entry, struct error *error)
{
    const struct look *look = context;
    struct manifest *seen = &look->check->seen;
    look->check->too_large = seen->count == QUICK_CHECK_MOST_ENTRIES;
    if (look->check->too_large || !stamp_is_settled(&entry->status, look->began)) {
        return error_set(error, "cannot vouch for %s", entry->path);
    }
    *ARRAY_PUSH(seen->entries, seen->count) = (struct manifest_entry){
        .path = xstrdup(entry->path),
        .stamp = stamp_of(&entry->status),
    };
    return WALK_ENTER;
}

void quick_check_take(struct quick_check *check, const char *tree)
{
    struct look look = {.check = check};
    struct walk_entry top = {.path = "."};
    struct error ignored = {0};
    manifest_finish(&check->seen);
    clock_gettime(CLOCK_REALTIME, &look.began);
    if (check->too_large || lstat(tree, &top.status) < 0 || note_entry(&look, &top, &ignored) < 0 ||
        walk_tree(tree, note_entry, &look, &ignored) < 0) {
        manifest_finish(&check->seen);
    }
}

/* No directory needs listing: a new name in one changes its stamp. */
bool quick_check_holds(const struct quick_check *check, const char *tree)
{
    AUTO_WALK_CURSOR struct walk_cursor cursor = WALK_CURSOR_INIT;
    bool holds = check->seen.count > 0 && walk_cursor_open(&cursor, tree, &(struct error){0}) == 0;
    for (size_t index = 0; holds && index < check->seen.count; index++) {
        const struct manifest_entry *entry = &check->seen.entries[index];
        struct stat status;
        holds = walk_cursor_stat(&cursor, entry->path, &status) &&
                stamp_equal(stamp_of(&status), entry->stamp);
    }
    return holds;
}

void quick_check_finish(struct quick_check *check)
{
    manifest_finish(&check->seen);
}
