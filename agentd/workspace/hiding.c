#include "agentd/workspace/hiding.h"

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

/* With "deploy" a link to "infra", denying deploy/key must hide infra/key. */
static void hide_through_link(struct survey *survey, const char *name,
                              const struct survey_entry *link, unsigned links_left)
{
    AUTO_FREE char *path = path_join(survey->root, link->path);
    struct stat status;
    if (!path_patterns_reach_below(survey->deny_read, name) || stat(path, &status) < 0 ||
        !S_ISDIR(status.st_mode)) {
        return;
    }
    AUTO_FREE char *target = link_target(survey, link);
    for (size_t index = 0; target != NULL && index < survey->count; index++) {
        struct survey_entry *entry = &survey->entries[index];
        if (target[0] != '\0' && !path_is_within(entry->path, target)) {
            continue;
        }
        AUTO_FREE char *alias =
            path_join(name, target[0] != '\0' ? path_below(entry->path, target) : entry->path);
        entry->hidden |= path_patterns_match(survey->deny_read, alias) != NULL;
        if (S_ISLNK(entry->status.st_mode) && entry->ignored == SURVEY_NONE && links_left > 0) {
            hide_through_link(survey, alias, entry, links_left - 1);
        }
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
        if (survey->has_patterns && S_ISLNK(entry->status.st_mode) &&
            entry->ignored == SURVEY_NONE) {
            hide_through_link(survey, entry->path, entry, 1);
        }
    }
    while (hide_other_names(survey)) {
    }
}
