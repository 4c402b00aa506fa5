#include "agentd/workspace/hiding.h"

#include "agentd/workspace/aliases.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

struct inode {
    dev_t device;
    ino_t number;
};

struct inodes {
    struct inode *items;
    size_t count;
};

static int compare_inodes(const void *left_pointer, const void *right_pointer)
{
    const struct inode *left = left_pointer;
    const struct inode *right = right_pointer;
    if (left->device != right->device) {
        return left->device < right->device ? -1 : 1;
    }
    return (left->number > right->number) - (left->number < right->number);
}

static void inodes_add(struct inodes *inodes, const struct stat *status)
{
    *ARRAY_PUSH(inodes->items, inodes->count) = (struct inode){status->st_dev, status->st_ino};
}

static bool inodes_hold(const struct inodes *inodes, const struct stat *status)
{
    struct inode key = {status->st_dev, status->st_ino};
    return bsearch(&key, inodes->items, inodes->count, sizeof(key), compare_inodes) != NULL;
}

/* Where a link leads, from the project's root, or NULL if that is nowhere in the project. */
static char *link_target(const struct survey *survey, const struct survey_entry *link)
{
    AUTO_FREE char *path = path_join(survey->root, link->path);
    AUTO_FREE char *target = realpath(path, NULL);
    return target != NULL && path_is_within(target, survey->root)
               ? xstrdup(path_below(target, survey->root))
               : NULL;
}

/* A directory called .env is a Python environment. A link to a tracked file holds no secret. */
static bool is_hidden_by_default(const struct survey *survey, const struct survey_entry *entry)
{
    const char *name = path_base(entry->path);
    if (entry->tracked || S_ISDIR(entry->status.st_mode) ||
        (!text_equal(name, ".env") && !text_starts_with(name, ".env."))) {
        return false;
    }
    AUTO_FREE char *target = S_ISLNK(entry->status.st_mode) ? link_target(survey, entry) : NULL;
    for (size_t index = 0; target != NULL && index < survey->count; index++) {
        const struct survey_entry *other = &survey->entries[index];
        if (text_equal(other->path, target)) {
            return !other->tracked && !S_ISDIR(other->status.st_mode);
        }
    }
    return true;
}

/* With "deploy" a link to "infra", denying deploy/key must hide infra/key, in any checkout. */
static void hide_through_links(struct survey *survey)
{
    AUTO_STRINGS struct strings links = {0};
    AUTO_STRINGS struct strings patterns = {0};
    for (size_t index = 0; index < survey->count; index++) {
        if (S_ISLNK(survey->entries[index].status.st_mode)) {
            strings_add(&links, survey->entries[index].path);
        }
    }
    for (size_t index = 0; index < survey->patterns.count; index++) {
        strings_add(&patterns, survey->patterns.items[index]);
        for (size_t top = 0; top < survey->checkouts.count; top++) {
            strings_addf(&patterns, "%s/%s", survey->checkouts.items[top],
                         survey->patterns.items[index]);
        }
    }
    size_t named = patterns.count;
    aliases_add(survey->root, &links, &patterns);
    survey->aliased = patterns.count > named ? path_patterns_create(&patterns) : NULL;
    for (size_t index = 0; survey->aliased != NULL && index < survey->count; index++) {
        struct survey_entry *entry = &survey->entries[index];
        entry->hidden |= path_patterns_match(survey->aliased, entry->path) != NULL;
    }
}

static void collect_inodes(const struct survey *survey, struct inodes *inodes)
{
    struct stat status;
    for (size_t index = 0; index < survey->repository_count; index++) {
        if (stat(survey->repositories[index]->common_directory, &status) == 0) {
            inodes_add(inodes, &status);
        }
    }
    for (size_t index = 0; index < survey->count; index++) {
        const struct survey_entry *entry = &survey->entries[index];
        if (!entry->hidden) {
            continue;
        }
        /* Package stores link all their empty files together, and those hold no secret. */
        if (S_ISREG(entry->status.st_mode) && entry->status.st_size > 0) {
            inodes_add(inodes, &entry->status);
        } else if (S_ISLNK(entry->status.st_mode)) {
            AUTO_FREE char *path = path_join(survey->root, entry->path);
            if (stat(path, &status) == 0) {
                inodes_add(inodes, &status);
            }
        }
    }
}

/* Returns whether it hid anything more. */
static bool hide_other_names(struct survey *survey)
{
    struct inodes inodes = {0};
    collect_inodes(survey, &inodes);
    if (inodes.count > 0) {
        qsort(inodes.items, inodes.count, sizeof(*inodes.items), compare_inodes);
    }
    bool more = false;
    for (size_t index = 0; index < survey->count; index++) {
        struct survey_entry *entry = &survey->entries[index];
        if (!entry->hidden &&
            ((entry->parent != SURVEY_NONE && survey->entries[entry->parent].hidden) ||
             (inodes.count > 0 && inodes_hold(&inodes, &entry->status)))) {
            entry->hidden = true;
            more = true;
        }
    }
    free(inodes.items);
    return more;
}

void hiding_extend(struct survey *survey)
{
    for (size_t index = 0; index < survey->count; index++) {
        struct survey_entry *entry = &survey->entries[index];
        entry->hidden |= is_hidden_by_default(survey, entry);
    }
    if (survey->patterns.count > 0) {
        hide_through_links(survey);
    }
    while (hide_other_names(survey)) {
    }
}
