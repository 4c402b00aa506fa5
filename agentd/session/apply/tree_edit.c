#include "agentd/session/apply/tree_edit.h"

#include "agentd/session/apply/objects.h"
#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/history/commit.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MODE_TREE = 040000, OCTAL = 8, READ_AHEAD_DEPTH = 32 };

struct editor {
    const struct git *git;
    size_t digits;
    struct objects ahead;  /* Most of the trees on the way, sorted by id. */
    struct buffer listing; /* The new trees, for `git mktree`. */
};

static void editor_finish(struct editor *editor)
{
    objects_finish(&editor->ahead);
    buffer_finish(&editor->listing);
}

static int compare_objects(const void *left, const void *right)
{
    return strcmp(((const struct object *)left)->id, ((const struct object *)right)->id);
}

/* Gives the id of the root. A directory that is not read here is read when it is reached. */
static int read_ahead(struct editor *editor, const char *base, const struct changes *changes,
                      char root[GIT_ID_SIZE], struct error *error)
{
    AUTO_STRINGS struct strings names = {0};
    strings_addf(&names, "%s:", base);
    for (size_t index = 0; index < changes->count; index++) {
        const char *path = changes->items[index].path;
        const char *earlier = index > 0 ? changes->items[index - 1].path : "";
        if (strlen(path) >= PATH_MAX) {
            return error_set(error, "a path passes the limit of %d bytes", PATH_MAX - 1);
        }
        size_t end = strcspn(path, "/\n");
        for (int depth = 0; path[end] == '/' && depth < READ_AHEAD_DEPTH; depth++) {
            if (strncmp(path, earlier, end + 1) != 0) {
                strings_addf(&names, "%s:%.*s", base, (int)end, path);
            }
            end += 1 + strcspn(path + end + 1, "/\n");
        }
    }
    if (objects_read(editor->git, &names, &editor->ahead, error) < 0) {
        return -1;
    }
    if (!text_equal(editor->ahead.items[0].type, "tree")) {
        return error_set(error, "git cannot read the tree %s", base);
    }
    text_copy(root, GIT_ID_SIZE, editor->ahead.items[0].id);
    qsort(editor->ahead.items, editor->ahead.count, sizeof(struct object), compare_objects);
    return 0;
}

/* Adds each entry as a change whose path is its name. */
static int read_entries(const struct editor *editor, const char *id, struct changes *entries,
                        struct error *error)
{
    AUTO_OBJECTS struct objects late = {0};
    struct object key = {0};
    text_copy(key.id, sizeof(key.id), id);
    const struct object *tree =
        bsearch(&key, editor->ahead.items, editor->ahead.count, sizeof(key), compare_objects);
    if (tree == NULL &&
        objects_read(editor->git, &(struct strings){(char **)&id, 1}, &late, error) < 0) {
        return -1;
    }
    tree = tree != NULL ? tree : late.items;
    if (!text_equal(tree->type, "tree")) {
        return error_set(error, "git cannot read the tree %s", id);
    }
    /* An entry is "MODE NAME", a NUL, and an id in binary. */
    for (size_t offset = 0; offset < tree->bytes.length;) {
        const char *entry = tree->bytes.data + offset;
        char *name = NULL;
        struct version version = {.mode = (unsigned)strtoul(entry, &name, OCTAL)};
        offset += strlen(entry) + 1 + editor->digits / 2;
        if (offset > tree->bytes.length || *name != ' ') {
            return error_set(error, "the tree %s is damaged", id);
        }
        hex_encode(entry + strlen(entry) + 1, editor->digits / 2, version.id);
        changes_add(entries, name + 1, &version, &version);
    }
    changes_sort(entries);
    return 0;
}

/* Git sorts a directory as if its name ended in a slash. */
static int write_entries(struct editor *editor, const struct changes *entries, char id[GIT_ID_SIZE],
                         struct error *error)
{
    AUTO_CHANGES struct changes ordered = {0};
    AUTO_BUFFER struct buffer bytes = {0};
    for (size_t index = 0; index < entries->count; index++) {
        const struct change *entry = &entries->items[index];
        AUTO_FREE char *key =
            xasprintf("%s%s", entry->path, entry->after.mode == MODE_TREE ? "/" : "");
        if (entry->after.mode != MODE_ABSENT) {
            changes_add(&ordered, key, &entry->after, &entry->after);
        }
    }
    changes_sort(&ordered);
    for (size_t index = 0; index < ordered.count; index++) {
        char *name = ordered.items[index].path;
        const struct version *version = &ordered.items[index].after;
        const char *type = version->mode == MODE_SUBMODULE ? "commit" : "blob";
        name[strcspn(name, "/")] = '\0';
        buffer_printf(&bytes, "%o %s", version->mode, name);
        buffer_append_byte(&bytes, '\0');
        hex_decode(version->id, &bytes);
        buffer_printf(&editor->listing, "%o %s %s\t%s", version->mode,
                      version->mode == MODE_TREE ? "tree" : type, version->id, name);
        buffer_append_byte(&editor->listing, '\0');
    }
    buffer_append_byte(&editor->listing, '\0');
    return object_name("tree", &bytes, editor->digits, id, error);
}

static bool is_tree(const struct changes *entries, const char *name)
{
    const struct change *entry = changes_find(entries, name);
    return entry != NULL && entry->after.mode == MODE_TREE;
}

/* All of `changes` lie in one directory, whose path with its slash has `skip` bytes. */
static int edit(struct editor *editor, const char *base, const struct changes *changes, size_t skip,
                char id[GIT_ID_SIZE], struct error *error)
{
    AUTO_CHANGES struct changes entries = {0};
    AUTO_CHANGES struct changes directories = {0};
    AUTO_CHANGES struct changes files = {0};
    if (base != NULL && read_entries(editor, base, &entries, error) < 0) {
        return -1;
    }
    for (size_t index = 0, end = 1; index < changes->count; index = end++) {
        struct change *change = &changes->items[index];
        const char *rest = change->path + skip;
        size_t length = strcspn(rest, "/");
        if (rest[length] == '\0') {
            if (change->after.mode != MODE_ABSENT || !is_tree(&entries, rest)) {
                changes_add(&files, rest, &change->before, &change->after);
            }
            continue;
        }
        while (end < changes->count &&
               strncmp(changes->items[end].path + skip, rest, length + 1) == 0) {
            end++;
        }
        AUTO_FREE char *name = xstrndup(rest, length);
        const char *inner = is_tree(&entries, name) ? changes_find(&entries, name)->after.id : NULL;
        struct version made = {0};
        if (edit(editor, inner, &(struct changes){change, end - index}, skip + length + 1, made.id,
                 error) < 0) {
            return -1;
        }
        made.mode = text_equal(made.id, tree_empty(made.id)) ? MODE_ABSENT : MODE_TREE;
        if (made.mode == MODE_TREE || inner != NULL) {
            changes_add(&directories, name, &made, &made);
        }
    }
    changes_overlay(&entries, &files);
    changes_sort(&directories);
    for (size_t index = 0; index < directories.count; index++) {
        struct change *directory = &directories.items[index];
        const struct change *file = changes_find(&files, directory->path);
        if (directory->after.mode == MODE_ABSENT && file != NULL) {
            directory->after = file->after;
        }
    }
    changes_overlay(&entries, &directories);
    return write_entries(editor, &entries, id, error);
}

int tree_change(const struct git *git, const char *base, const struct changes *changes,
                char tree[GIT_ID_SIZE], struct error *error)
{
    CLEANUP(editor_finish) struct editor editor = {.git = git, .digits = strlen(base)};
    AUTO_CHANGES struct changes sorted = {0};
    char root[GIT_ID_SIZE];
    char made[GIT_ID_SIZE];
    text_copy(made, sizeof(made), base);
    changes_overlay(&sorted, changes);
    if (sorted.count > 0 &&
        (read_ahead(&editor, base, &sorted, root, error) < 0 ||
         edit(&editor, root, &sorted, 0, made, error) < 0 ||
         objects_run_apart(git, GIT_ARGUMENTS("mktree", "-z", "--missing", "--batch"),
                           &editor.listing, NULL, error) < 0)) {
        return -1;
    }
    text_copy(tree, GIT_ID_SIZE, made);
    return 0;
}
