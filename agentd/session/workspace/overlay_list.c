#include "agentd/session/workspace/overlay_list.h"

#include "agentd/session/workspace/copy_entry.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"

#include <fcntl.h>

/* A resumed copy is made from today's project, in which a directory may have grown too large. */
static bool is_shown(const struct record *record, const char *tree,
                     const struct project_scan_entry *entry)
{
    if (entry->hidden || entry->emptied || !walk_reaches_directory(tree, entry->path)) {
        return false;
    }
    AUTO_FREE char *path = path_join(tree, entry->path);
    AUTO_STRINGS struct strings names = {0};
    return strings_contain(&record->overlays, entry->path) ||
           (directory_list(path, &names, &(struct error){0}) == 0 && names.count == 0);
}

/* A directory that cannot be listed may hold anything. What a copy began without stays out. */
static void add_hidden(struct overlay_list *list, const struct record *record,
                       const struct project_scan *scan, size_t top)
{
    for (size_t index = top + 1; index < scan->count && scan->entries[index].ignored == top;
         index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if ((entry->hidden || entry->unreadable ||
             strings_search(&record->withheld, entry->path)) &&
            !scan->entries[entry->parent].hidden) {
            strings_add(&list->hidden, entry->path);
            strings_add(&list->stand_ins, entry->stand_in != NULL ? entry->stand_in : "");
        }
    }
}

void overlay_list_take(struct overlay_list *list, const struct record *record,
                       const struct store *store, const struct project_scan *scan)
{
    AUTO_FREE char *tree = store_path(store, STORE_TREE);
    overlay_list_finish(list);
    for (size_t index = 0; index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (entry->ignored == index &&
            (entry->overlaid || strings_contain(&record->overlays, entry->path)) &&
            is_shown(record, tree, entry)) {
            strings_add(&list->directories, entry->path);
            add_hidden(list, record, scan, index);
        }
    }
}

/* If this fails, the sandbox shows the directories read-only. */
static void prepare_scratch(const struct store *store)
{
    AUTO_FREE char *scratch = store_path(store, STORE_SCRATCH);
    mkdir(scratch, 0700);
    copy_entry_give_away(AT_FDCWD, scratch);
    /* Root's stand-in must pass through. Nobody else can enter the directory above. */
    chmod(store->directory, 0711);
}

void overlay_list_add_to_plan(const struct overlay_list *list, const struct record *record,
                              const struct store *store, struct sandbox_plan *plan)
{
    if (list->directories.count > 0) {
        prepare_scratch(store);
    }
    for (size_t index = 0; index < list->directories.count; index++) {
        AUTO_FREE char *path = path_join(record->root, list->directories.items[index]);
        AUTO_FREE char *upper = path_join(STORE_TREE, list->directories.items[index]);
        plan_add_overlay(plan, path, path, store->directory, upper);
        if (record->read_only) {
            plan_add(plan, PLAN_PROTECT, path, NULL);
        }
    }
    for (size_t index = 0; index < list->hidden.count; index++) {
        AUTO_FREE char *path = path_join(record->root, list->hidden.items[index]);
        plan_add(plan, PLAN_MASK, path, list->stand_ins.items[index]);
    }
}

void overlay_list_finish(struct overlay_list *list)
{
    strings_finish(&list->directories);
    strings_finish(&list->hidden);
    strings_finish(&list->stand_ins);
}
