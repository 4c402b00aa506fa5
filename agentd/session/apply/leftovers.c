#include "agentd/session/apply/leftovers.h"

#include "agentd/session/apply/wording.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <string.h>

enum { MOST_IN_A_LINE = 6, MOST_IN_A_SUMMARY = 40, NOTABLE_BYTES = 10 << 20 };

static void add_uncarried(const struct strings *paths, const struct changes *carried,
                          struct strings *left)
{
    for (size_t index = 0; index < paths->count; index++) {
        if (changes_find(carried, paths->items[index]) == NULL) {
            strings_add(left, paths->items[index]);
        }
    }
    strings_sort_unique(left);
}

void leftovers_find(const struct manifest_changes *changed, const struct changes *carried,
                    struct leftovers *leftovers)
{
    add_uncarried(&changed->ignored, carried, &leftovers->paths);
    add_uncarried(&changed->built, carried, &leftovers->built);
}

void leftovers_set_aside(struct workspace *workspace, struct manifest_changes *changed,
                         const struct strings *ignored)
{
    if (store_has(workspace_store(workspace), STORE_LEFTOVERS)) {
        ignored = &changed->files;
        changed->refs = false;
    }
    workspace_note_ignored(workspace, ignored);
    manifest_changes_ignore(changed, workspace_manifest(workspace), ignored);
}

static void drop(struct strings *list, const struct strings *paths)
{
    struct strings left = {0};
    for (size_t index = 0; index < list->count; index++) {
        if (!walk_list_covers(paths, list->items[index])) {
            strings_add(&left, list->items[index]);
        }
    }
    strings_finish(list);
    *list = left;
}

void leftovers_drop(struct leftovers *leftovers, const struct strings *paths)
{
    drop(&leftovers->paths, paths);
    drop(&leftovers->built, paths);
}

static void describe_one(struct walk_cursor *copy, const char *path, struct strings *phrases)
{
    AUTO_FREE char *name = text_safe(path);
    struct stat status;
    /* An overlay marks a deletion with a character device. */
    if (!walk_cursor_stat(copy, path, &status) || S_ISCHR(status.st_mode)) {
        strings_addf(phrases, "%s (deleted)", name);
    } else if (S_ISDIR(status.st_mode)) {
        strings_addf(phrases, "%s/ (empty)", name);
    } else if (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) {
        strings_addf(phrases, "%s (%s)", name, S_ISFIFO(status.st_mode) ? "named pipe" : "socket");
    } else if (status.st_size >= 1 << 30) {
        strings_addf(phrases, "%s (%.1f GiB)", name, (double)status.st_size / (1 << 30));
    } else if (status.st_size >= NOTABLE_BYTES) {
        strings_addf(phrases, "%s (%d MiB)", name, (int)(status.st_size >> 20));
    } else {
        strings_add(phrases, name);
    }
}

/* How many paths from `first` on share its top directory, and the deepest that they all share. */
static size_t find_group(const struct strings *paths, size_t first, size_t *length)
{
    const char *path = paths->items[first];
    size_t top = strcspn(path, "/") + 1;
    size_t last = first;
    while (last + 1 < paths->count && strncmp(paths->items[last + 1], path, top) == 0) {
        last++;
    }
    for (size_t at = 0; path[at] != '\0' && path[at] == paths->items[last][at]; at++) {
        *length = path[at] == '/' ? at + 1 : *length;
    }
    return last - first + 1;
}

void leftovers_describe(const struct workspace *workspace, const struct strings *paths, size_t most,
                        struct strings *phrases)
{
    AUTO_WALK_CURSOR struct walk_cursor copy = WALK_CURSOR_INIT;
    AUTO_FREE char *tree = store_path(workspace_store(workspace), STORE_TREE);
    walk_cursor_open(&copy, tree, &(struct error){0});
    size_t index = 0;
    for (size_t told = 0; index < paths->count && told < most; told++) {
        size_t length = 0;
        size_t count = paths->count > most ? find_group(paths, index, &length) : 1;
        if (count == 1) {
            describe_one(&copy, paths->items[index], phrases);
        } else {
            AUTO_FREE char *directory = xstrndup(paths->items[index], length);
            AUTO_FREE char *name = text_safe(directory);
            strings_addf(phrases, "%s (%zu files)", name, count);
        }
        index += count;
    }
    if (index < paths->count) {
        strings_addf(phrases, "and %zu more", paths->count - index);
    }
}

/* "build/, node_modules/, *.o" */
static char *name_output(const struct workspace *workspace, const struct strings *built)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_FREE char *top = NULL;
    for (size_t index = 0; index < built->count; index++) {
        const char *path = built->items[index];
        if (top != NULL && path_is_within(path, top)) {
            continue;
        }
        AUTO_FREE char *found =
            manifest_build_directory(workspace_manifest(workspace), built, path);
        const char *suffix = strrchr(path_base(path), '.');
        text_replace(&top, found);
        if (top == NULL) {
            strings_addf(&names, "%s%s", suffix != NULL ? "*" : "", suffix != NULL ? suffix : path);
        } else {
            strings_addf(&names, "%s/", text_ends_with(top, "/__pycache__") ? path_base(top) : top);
        }
    }
    strings_sort_unique(&names);
    return wording_name_some(&names);
}

/* The path as it is typed in `directory`. */
static char *as_typed(const char *root, const char *directory, const char *path)
{
    AUTO_FREE char *whole = path_join(root, path);
    AUTO_FREE char *word =
        wording_quote(path_is_within(whole, directory) && !text_equal(whole, directory)
                          ? path_below(whole, directory)
                          : whole);
    AUTO_FREE char *safe = text_safe(word);
    return xstrdup(text_equal(safe, word) ? word : "PATH");
}

void leftovers_announce(const struct workspace *workspace, const struct leftovers *leftovers,
                        const char *directory, struct strings *lines)
{
    const struct record *record = workspace_record(workspace);
    if (leftovers->paths.count > 0) {
        AUTO_STRINGS struct strings phrases = {0};
        leftovers_describe(workspace, &leftovers->paths, MOST_IN_A_LINE, &phrases);
        AUTO_FREE char *names = strings_join(&phrases, ", ");
        AUTO_FREE char *path = leftovers->paths.count == 1
                                   ? as_typed(record->root, directory, leftovers->paths.items[0])
                                   : xstrdup("PATH");
        strings_addf(lines, "left behind, and kept: %s. Take with: chock apply %s --include %s",
                     names, record->session, path);
    }
    /* A named workspace exists to hold it. */
    if (leftovers->built.count > 0 && record->name == NULL) {
        AUTO_FREE char *names = name_output(workspace, &leftovers->built);
        strings_addf(lines, "build output stays behind: %s", names);
    }
}

void leftovers_summarise(const struct workspace *workspace, const struct leftovers *leftovers,
                         struct buffer *out)
{
    AUTO_STRINGS struct strings phrases = {0};
    leftovers_describe(workspace, &leftovers->paths, MOST_IN_A_SUMMARY, &phrases);
    if (leftovers->built.count > 0) {
        AUTO_FREE char *names = name_output(workspace, &leftovers->built);
        strings_addf(&phrases, "build output: %s", names);
    }
    wording_append_section(out, "Left behind, unless you take them with --include", &phrases);
}

void leftovers_finish(struct leftovers *leftovers)
{
    strings_finish(&leftovers->paths);
    strings_finish(&leftovers->built);
}
