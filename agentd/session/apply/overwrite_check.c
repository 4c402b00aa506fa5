#include "agentd/session/apply/overwrite_check.h"

#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

char *edit_mark(const struct stat *status)
{
    return xasprintf("%o:%lld:%lld.%ld", status->st_mode, (long long)status->st_size,
                     (long long)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
}

static char *name_inode(const struct stat *status)
{
    return xasprintf("%llx:%llx", (unsigned long long)status->st_dev,
                     (unsigned long long)status->st_ino);
}

void leaving_add(struct strings *leaving, struct walk_cursor *real, const char *path)
{
    struct stat status;
    if (walk_cursor_stat(real, path, &status) && !S_ISDIR(status.st_mode)) {
        AUTO_FREE char *inode = name_inode(&status);
        strings_add(leaving, inode);
    }
}

bool leaving_has(const struct strings *leaving, const struct stat *status)
{
    AUTO_FREE char *inode = name_inode(status);
    return strings_search(leaving, inode);
}

void edits_add(struct edits *edits, struct edit edit)
{
    edit.path = xstrdup(edit.path);
    edit.found = edit.found != NULL ? xstrdup(edit.found) : NULL;
    *ARRAY_PUSH(edits->items, edits->count) = edit;
}

void edits_finish(struct edits *edits)
{
    for (size_t index = 0; index < edits->count; index++) {
        free(edits->items[index].path);
        free(edits->items[index].found);
    }
    free(edits->items);
    free(edits->top);
    free(edits->git_directory);
    *edits = (struct edits){0};
}

static int compare_edits(const void *left, const void *right)
{
    return strcmp(((const struct edit *)left)->path, ((const struct edit *)right)->path);
}

static const struct edit *find_edit(const struct edits *edits, const char *path)
{
    struct edit key = {.path = (char *)path};
    return bsearch(&key, edits->items, edits->count, sizeof(key), compare_edits);
}

static bool goes_away(const struct edits *edits, const char *path)
{
    const struct edit *edit = find_edit(edits, path);
    return edit != NULL && edit->found != NULL && edit->kind != EDIT_WRITE;
}

static int report(const char *obstacle, const char *path, struct error *error)
{
    if (text_equal(obstacle, path)) {
        error_set(error, "%s is in the way", path);
    } else {
        error_set(error, "%s is in the way of %s", obstacle, path);
    }
    return error_mark(error, ERROR_IN_THE_WAY);
}

static int check_way(const struct edits *edits, struct walk_cursor *real, const char *path,
                     struct error *error)
{
    AUTO_FREE char *above = xstrdup(path);
    for (char *slash = strrchr(above, '/'); slash != NULL; slash = strrchr(above, '/')) {
        struct stat status;
        *slash = '\0';
        const struct edit *edit = find_edit(edits, above);
        if ((edit != NULL && edit->kind == EDIT_WRITE) ||
            (walk_cursor_stat(real, above, &status) && !S_ISDIR(status.st_mode) &&
             !goes_away(edits, above))) {
            return report(above, path, error);
        }
    }
    return 0;
}

struct replaced {
    const struct edits *edits;
    const char *directory;
};

static int check_replaced(void *context, const struct walk_entry *entry, struct error *error)
{
    const struct replaced *replaced = context;
    AUTO_FREE char *path = path_join(replaced->directory, entry->path);
    return S_ISDIR(entry->status.st_mode) || goes_away(replaced->edits, path)
               ? WALK_ENTER
               : report(path, replaced->directory, error);
}

static int check_room(const struct edits *edits, struct walk_cursor *real, const struct edit *edit,
                      const struct strings *leaving, struct error *error)
{
    struct stat status;
    if (!walk_cursor_stat(real, edit->path, &status)) {
        return check_way(edits, real, edit->path, error);
    }
    if (!S_ISDIR(status.st_mode)) {
        return leaving_has(leaving, &status) ? 0 : report(edit->path, edit->path, error);
    }
    AUTO_FREE char *directory = path_join(edits->top, edit->path);
    return edit->kind == EDIT_DIRECTORY
               ? 0
               : walk_tree(directory, check_replaced, &(struct replaced){edits, edit->path}, error);
}

int overwrite_check(struct edits *edits, struct error *error)
{
    AUTO_WALK_CURSOR struct walk_cursor real = WALK_CURSOR_INIT;
    AUTO_STRINGS struct strings leaving = {0};
    if (edits->count == 0) {
        return 0;
    }
    if (walk_cursor_open(&real, edits->top, error) < 0) {
        return -1;
    }
    qsort(edits->items, edits->count, sizeof(*edits->items), compare_edits);
    for (size_t index = 0; index < edits->count; index++) {
        if (edits->items[index].kind == EDIT_REMOVE) {
            leaving_add(&leaving, &real, edits->items[index].path);
        }
    }
    strings_sort(&leaving);
    for (size_t index = 0; index < edits->count; index++) {
        const struct edit *edit = &edits->items[index];
        if (edit->kind != EDIT_REMOVE && edit->found == NULL &&
            check_room(edits, &real, edit, &leaving, error) < 0) {
            return -1;
        }
    }
    return 0;
}
