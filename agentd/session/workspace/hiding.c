#include "agentd/session/workspace/hiding.h"

#include "agentd/session/workspace/credentials.h"
#include "agentd/session/workspace/link_aliases.h"
#include "agentd/session/workspace/stamp.h"
#include "common/base/path.h"

#include <stdlib.h>

struct inodes {
    struct stat *items;
    size_t count;
};

static void inodes_add(struct inodes *inodes, const struct stat *status)
{
    *ARRAY_PUSH(inodes->items, inodes->count) = *status;
}

static bool inodes_hold(const struct inodes *inodes, const struct stat *status)
{
    return bsearch(status, inodes->items, inodes->count, sizeof(*status), stamp_compare_files) !=
           NULL;
}

/* With "deploy" a link to "infra", denying deploy/key must hide infra/key, in any checkout. */
static void deny_through_links(struct project_scan *scan)
{
    AUTO_STRINGS struct strings links = {0};
    for (size_t index = 0; index < scan->count; index++) {
        if (S_ISLNK(scan->entries[index].status.st_mode)) {
            strings_add(&links, scan->entries[index].path);
        }
    }
    struct hidden_paths aliased = {0};
    for (size_t index = 0; index < scan->denied.count; index++) {
        const struct hidden_list *list = &scan->denied.lists[index];
        AUTO_STRINGS struct strings patterns = {0};
        strings_add_vector(&patterns, strings_vector(&list->deny));
        link_aliases_add(scan->root, &links, &patterns);
        hidden_paths_add(&aliased, &patterns, &list->allow);
    }
    hidden_paths_finish(&scan->denied);
    scan->denied = aliased;
}

/* From the last entry back, so that a directory stays for what allow_read excepts inside it. */
static void hide_denied(struct project_scan *scan)
{
    AUTO_FREE bool *holds_exception = xcalloc(scan->count + 1, sizeof(bool));
    for (size_t index = scan->count; index-- > 0;) {
        struct project_scan_entry *entry = &scan->entries[index];
        entry->hidden |=
            !holds_exception[index] &&
            hidden_paths_match(&scan->denied, entry->path, !S_ISREG(entry->status.st_mode)) != NULL;
        if (!entry->hidden && entry->parent != PROJECT_SCAN_NONE) {
            holds_exception[entry->parent] = true;
        }
    }
}

static void collect_inodes(const struct project_scan *scan, struct inodes *inodes)
{
    struct stat status;
    for (size_t index = 0; index < scan->repository_count; index++) {
        if (stat(scan->repositories[index]->common_directory, &status) == 0) {
            inodes_add(inodes, &status);
        }
    }
    for (size_t index = 0; index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (!entry->hidden) {
            continue;
        }
        /* Package stores link all their empty files together, and those hold no secret. */
        if (S_ISREG(entry->status.st_mode) && entry->status.st_size > 0) {
            inodes_add(inodes, &entry->status);
        } else if (S_ISLNK(entry->status.st_mode)) {
            AUTO_FREE char *path = path_join(scan->root, entry->path);
            if (stat(path, &status) == 0) {
                inodes_add(inodes, &status);
            }
        }
    }
}

/* Returns whether it hid anything more. */
static bool hide_other_names(struct project_scan *scan)
{
    struct inodes inodes = {0};
    collect_inodes(scan, &inodes);
    if (inodes.count > 0) {
        qsort(inodes.items, inodes.count, sizeof(*inodes.items), stamp_compare_files);
    }
    bool more = false;
    for (size_t index = 0; index < scan->count; index++) {
        struct project_scan_entry *entry = &scan->entries[index];
        if (!entry->hidden &&
            ((entry->parent != PROJECT_SCAN_NONE && scan->entries[entry->parent].hidden) ||
             (inodes.count > 0 && inodes_hold(&inodes, &entry->status)))) {
            entry->hidden = true;
            more = true;
        }
    }
    free(inodes.items);
    return more;
}

void hiding_apply(struct project_scan *scan, const char *cache)
{
    if (scan->denied.count > 0) {
        deny_through_links(scan);
        hide_denied(scan);
    }
    credentials_hide(scan, cache);
    while (hide_other_names(scan)) {
    }
}
