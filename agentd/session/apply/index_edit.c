#include "agentd/session/apply/index_edit.h"

#include "common/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { OCTAL = 8 };

int index_list_read(const struct git *git, struct index_list *list, struct error *error)
{
    AUTO_STRINGS struct strings lines = {0};
    if (git_run_for_list(git, GIT_ARGUMENTS("ls-files", "-z", "-s", "-v"), NULL, '\0', &lines,
                         error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < lines.count; index++) {
        /* "TAG MODE ID STAGE", a tab, and the path. */
        char *line = lines.items[index];
        char *id = NULL;
        struct index_entry entry = {.tag = line[0]};
        entry.version.mode = (unsigned)strtoul(line + 1, &id, OCTAL);
        char *tab = strchr(id, '\t');
        if (tab == NULL || tab - id < 4) {
            return error_set(error, "git listed an index entry that cannot be read");
        }
        entry.stage = (unsigned)(tab[-1] - '0');
        tab[-2] = '\0';
        text_copy(entry.version.id, sizeof(entry.version.id), id + 1);
        entry.path = xstrdup(tab + 1);
        *ARRAY_PUSH(list->items, list->count) = entry;
    }
    return 0;
}

static int compare_path(const void *path, const void *entry)
{
    return strcmp(path, ((const struct index_entry *)entry)->path);
}

const struct index_entry *index_list_find(const struct index_list *list, const char *path)
{
    const struct index_entry *entry =
        list->count > 0 ? bsearch(path, list->items, list->count, sizeof(*entry), compare_path)
                        : NULL;
    while (entry != NULL && entry > list->items && text_equal(entry[-1].path, path)) {
        entry--;
    }
    return entry;
}

bool index_entry_is_sparse(const struct index_entry *entry)
{
    return entry != NULL && toupper(entry->tag) == 'S';
}

void index_list_finish(struct index_list *list)
{
    for (size_t index = 0; index < list->count; index++) {
        free(list->items[index].path);
    }
    free(list->items);
    *list = (struct index_list){0};
}

/* A path's entries, as "MODE ID STAGE" with commas between. */
static char *describe(const struct index_list *list, const char *path)
{
    AUTO_STRINGS struct strings parts = {0};
    for (const struct index_entry *entry = index_list_find(list, path);
         entry != NULL && entry < list->items + list->count && text_equal(entry->path, path);
         entry++) {
        strings_addf(&parts, "%o %s %u", entry->version.mode, entry->version.id, entry->stage);
    }
    return strings_join(&parts, ",");
}

void index_edit_add(cJSON *edits, const struct index_list *list, const char *path,
                    const struct version *version, bool is_sparse)
{
    const struct index_entry *entry = index_list_find(list, path);
    AUTO_FREE char *before = describe(list, path);
    AUTO_FREE char *after = xasprintf("%o %s 0", version->mode, version->id);
    cJSON *edit = json_push(edits, json_object());
    json_set_bytes(edit, "path", path);
    json_set_string(edit, "before", before);
    json_set_string(edit, "after", version->mode != MODE_ABSENT ? after : "");
    json_set_bool(edit, "sparse", is_sparse);
    json_set_bool(edit, "unwatched", entry != NULL && islower(entry->tag));
}

struct rewrite {
    struct buffer removed;
    struct buffer added;
    struct buffer sparse;
    struct buffer unwatched;
};

static void rewrite_finish(struct rewrite *rewrite)
{
    buffer_finish(&rewrite->removed);
    buffer_finish(&rewrite->added);
    buffer_finish(&rewrite->sparse);
    buffer_finish(&rewrite->unwatched);
}

static void rewrite_path(struct rewrite *rewrite, const cJSON *edit, const char *path,
                         const char *old, const char *new)
{
    AUTO_STRINGS struct strings entries = {0};
    const char *id = strchr(old, ' ');
    if (id != NULL) {
        buffer_printf(&rewrite->removed, "0 %.*s\t", (int)strcspn(id + 1, " "), id + 1);
        buffer_append(&rewrite->removed, path, strlen(path) + 1);
    }
    strings_split(&entries, new, strlen(new), ',');
    for (size_t index = 0; index < entries.count; index++) {
        buffer_printf(&rewrite->added, "%s\t", entries.items[index]);
        buffer_append(&rewrite->added, path, strlen(path) + 1);
    }
    if (entries.count > 0 && json_is_true(edit, "sparse")) {
        buffer_append(&rewrite->sparse, path, strlen(path) + 1);
    }
    if (entries.count > 0 && json_is_true(edit, "unwatched")) {
        buffer_append(&rewrite->unwatched, path, strlen(path) + 1);
    }
}

static int feed(const struct git *git, const char *option, const char *source,
                const struct buffer *input, struct error *error)
{
    return input->length == 0 ? 0
                              : git_run(git, GIT_ARGUMENTS("update-index", "-z", option, source),
                                        input, NULL, error);
}

/* With `present`, paths that it does not show as `from` are passed over. */
static int rewrite(const struct git *git, const cJSON *edits, const char *from, const char *to,
                   const struct index_list *present, struct error *error)
{
    CLEANUP(rewrite_finish) struct rewrite input = {0};
    JSON_FOR (edit, edits) {
        AUTO_FREE char *path = NULL;
        if (json_need_bytes(edit, "path", &path, error) < 0) {
            return -1;
        }
        const char *old = json_string_or(edit, from, "");
        AUTO_FREE char *found = present != NULL ? describe(present, path) : xstrdup(old);
        if (text_equal(found, old)) {
            rewrite_path(&input, edit, path, old, json_string_or(edit, to, ""));
        }
    }
    buffer_append(&input.removed, buffer_text(&input.added), input.added.length);
    return feed(git, "--index-info", NULL, &input.removed, error) < 0 ||
                   feed(git, "--skip-worktree", "--stdin", &input.sparse, error) < 0
               ? -1
               : feed(git, "--assume-unchanged", "--stdin", &input.unwatched, error);
}

int index_edit_apply(const struct git *git, const cJSON *edits, struct error *error)
{
    return rewrite(git, edits, "before", "after", NULL, error);
}

bool index_edit_is_committed(const struct git *git, const cJSON *edits)
{
    AUTO_INDEX_LIST struct index_list present = {0};
    AUTO_STRINGS struct strings staged = {0};
    struct error ignored = {0};
    if (index_list_read(git, &present, &ignored) < 0 ||
        git_run_for_list(git,
                         GIT_ARGUMENTS("diff-index", "--cached", "-z", "--name-only", "HEAD", "--"),
                         NULL, '\0', &staged, &ignored) < 0) {
        return false;
    }
    strings_sort(&staged);
    JSON_FOR (edit, edits) {
        AUTO_FREE char *path = NULL;
        AUTO_FREE char *found =
            json_need_bytes(edit, "path", &path, &ignored) == 0 ? describe(&present, path) : NULL;
        if (!text_equal(found, json_string(edit, "after")) || strings_search(&staged, path)) {
            return false;
        }
    }
    return true;
}

int index_edit_undo(const struct git *git, const cJSON *edits, struct error *error)
{
    AUTO_INDEX_LIST struct index_list present = {0};
    return index_list_read(git, &present, error) < 0
               ? -1
               : rewrite(git, edits, "after", "before", &present, error);
}
