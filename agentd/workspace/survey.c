#include "agentd/workspace/survey.h"

#include "agentd/workspace/hiding.h"
#include "agentd/workspace/project.h"
#include "agentd/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <mntent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t find_parent(const struct survey *survey, const char *path)
{
    size_t parent = survey->count > 0 ? survey->count - 1 : SURVEY_NONE;
    while (parent != SURVEY_NONE && !path_is_within(path, survey->entries[parent].path)) {
        parent = survey->entries[parent].parent;
    }
    return parent;
}

/* The innermost repository that holds a path, and the path within it. */
static const struct repository *find_repository(const struct survey *survey, const char **path)
{
    for (size_t index = survey->repository_count; index-- > 0;) {
        const struct repository *repository = survey->repositories[index];
        if (repository->prefix[0] == '\0') {
            return repository;
        }
        if (path_is_within(*path, repository->prefix)) {
            *path = path_below(*path, repository->prefix);
            return repository;
        }
    }
    return NULL;
}

static bool is_readable(const struct walk_entry *entry, uid_t user)
{
    mode_t mode = entry->status.st_mode;
    mode_t needed = S_ISDIR(mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if (S_ISLNK(mode) || (entry->status.st_uid == user && (mode & needed) == needed)) {
        return true;
    }
    return faccessat(entry->directory, entry->name, S_ISDIR(mode) ? R_OK | X_OK : R_OK, 0) == 0;
}

/* A nested repository that git cannot read is copied as plain files. */
static void add_nested_repository(struct survey *survey, const struct walk_entry *found)
{
    AUTO_FREE char *marker = path_join(found->name, ".git");
    if (faccessat(found->directory, marker, F_OK, 0) < 0) {
        return;
    }
    AUTO_FREE char *directory = path_join(survey->root, found->path);
    struct repository *repository = NULL;
    struct error ignored = {0};
    if (project_has_git(directory) &&
        repository_read(survey->root, found->path, &repository, &ignored) == 0) {
        *ARRAY_PUSH(survey->repositories, survey->repository_count) = repository;
    }
}

struct scan {
    struct survey *survey;
    uid_t user;
};

static int add_entry(void *context, const struct walk_entry *found, struct error *error)
{
    (void)error;
    const struct scan *scan = context;
    struct survey *survey = scan->survey;
    mode_t mode = found->status.st_mode;
    if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode)) {
        return WALK_ON;
    }
    size_t parent = find_parent(survey, found->path);
    struct survey_entry entry = {
        .status = found->status,
        .parent = parent,
        .ignored = parent != SURVEY_NONE ? survey->entries[parent].ignored : SURVEY_NONE,
        .unreadable = !is_readable(found, scan->user),
    };
    /* No real git directory is ever shown. In an overlay that takes a whiteout. */
    bool is_git = text_equal(found->name, ".git");
    if (is_git && entry.ignored == SURVEY_NONE) {
        return WALK_ON;
    }
    entry.hidden = is_git;
    const char *inner = found->path;
    const struct repository *repository = find_repository(survey, &inner);
    if (repository != NULL && entry.ignored == SURVEY_NONE) {
        entry.tracked = strings_search(&repository->tracked, inner);
        if (S_ISDIR(mode) && strings_search(&repository->ignored, inner)) {
            entry.ignored = survey->count;
        }
    }
    if (S_ISDIR(mode) && entry.ignored == SURVEY_NONE && !entry.unreadable &&
        hidden_paths_match(&survey->denied, found->path, true) == NULL) {
        add_nested_repository(survey, found);
    }
    entry.path = xstrdup(found->path);
    *ARRAY_PUSH(survey->entries, survey->count) = entry;
    return is_git || entry.unreadable ? WALK_ON : WALK_ENTER;
}

static void list_mount_points(const char *root, struct strings *points)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    struct mntent mount;
    char line[16384];
    while (table != NULL && getmntent_r(table, &mount, line, sizeof(line)) != NULL) {
        if (path_is_within(mount.mnt_dir, root)) {
            strings_add(points, path_below(mount.mnt_dir, root));
        }
    }
    if (table != NULL) {
        endmntent(table);
    }
    strings_sort(points);
}

/*
 * An overlay cannot write to a file of an unmapped owner or group, show what is mounted below it,
 * or white out a name in a directory that we could not list.
 */
static void choose_overlays(struct survey *survey, const char *scratch)
{
    AUTO_STRINGS struct strings mount_points = {0};
    bool listed = false;
    uid_t user = geteuid();
    gid_t group = getegid();
    for (size_t index = 0; index < survey->count; index++) {
        struct survey_entry *entry = &survey->entries[index];
        if (entry->ignored == SURVEY_NONE) {
            continue;
        }
        if (!listed) {
            list_mount_points(survey->root, &mount_points);
            listed = true;
        }
        if (entry->ignored == index) {
            AUTO_FREE char *source = path_join(survey->root, entry->path);
            entry->overlaid = !entry->hidden && sandbox_can_overlay(source, scratch);
        }
        if (entry->status.st_uid != user || entry->status.st_gid != group || entry->unreadable ||
            strings_search(&mount_points, entry->path)) {
            survey->entries[entry->ignored].overlaid = false;
        }
    }
}

static void list_withheld(struct survey *survey)
{
    for (size_t index = 0; index < survey->count; index++) {
        const struct survey_entry *entry = &survey->entries[index];
        if (entry->parent != SURVEY_NONE && survey->entries[entry->parent].hidden) {
            continue;
        }
        if (entry->hidden || entry->unreadable) {
            strings_add(entry->hidden ? &survey->hidden : &survey->unreadable, entry->path);
        }
    }
    strings_sort(&survey->hidden);
    strings_sort(&survey->unreadable);
}

static void add_in_checkouts(const struct survey *survey, const struct strings *patterns,
                             struct strings *all)
{
    for (size_t index = 0; index < patterns->count; index++) {
        strings_add(all, patterns->items[index]);
        for (size_t top = 0; top < survey->checkouts.count; top++) {
            strings_addf(all, "%s/%s", survey->checkouts.items[top], patterns->items[index]);
        }
    }
}

/* Another checkout holds the project's files and history, so patterns apply from its top too. */
static void take_patterns(struct survey *survey, const struct policy_settings *settings)
{
    for (size_t index = 0; index < settings->hidden.count; index++) {
        AUTO_STRINGS struct strings deny = {0};
        AUTO_STRINGS struct strings allow = {0};
        add_in_checkouts(survey, &settings->hidden.lists[index].deny, &deny);
        add_in_checkouts(survey, &settings->hidden.lists[index].allow, &allow);
        hidden_paths_add(&survey->denied, &deny, &allow);
    }
    survey->allow_read = path_patterns_create(&settings->allow_read);
}

int survey_begin(const char *root, const struct policy_settings *settings, struct survey *survey,
                 struct error *error)
{
    survey->root = root;
    clock_gettime(CLOCK_REALTIME, &survey->started);
    if (stat(root, &survey->root_status) < 0) {
        return error_errno(error, "cannot examine %s", root);
    }
    if (project_has_git(root)) {
        struct repository *repository = NULL;
        if (repository_read(root, "", &repository, error) < 0) {
            return -1;
        }
        *ARRAY_PUSH(survey->repositories, survey->repository_count) = repository;
        if (settings->hidden.count > 0 &&
            repository_list_checkouts(repository, &survey->checkouts, error) < 0) {
            return -1;
        }
    }
    take_patterns(survey, settings);
    return 0;
}

int survey_complete(struct survey *survey, const struct store *store, struct error *error)
{
    if (walk_tree(survey->root, add_entry, &(struct scan){survey, geteuid()}, error) < 0) {
        return error_wrap(error, "cannot read the project");
    }
    AUTO_FREE char *cache = path_join(store->project, "cache");
    hiding_apply(survey, cache);
    choose_overlays(survey, store->directory);
    list_withheld(survey);
    return 0;
}

int survey_take(const char *root, const struct policy_settings *settings, const struct store *store,
                struct survey *survey, struct error *error)
{
    return survey_begin(root, settings, survey, error) < 0 ? -1
                                                           : survey_complete(survey, store, error);
}

/* A walk sorts the names in each directory, so a slash comes before every other byte. */
static int compare_in_walk_order(const void *path, const void *entry)
{
    const unsigned char *left = path;
    const unsigned char *right = (const unsigned char *)((const struct survey_entry *)entry)->path;
    for (; *left != '\0' && *left == *right; left++) {
        right++;
    }
    return (*left == '/' ? 1 : *left * 2) - (*right == '/' ? 1 : *right * 2);
}

const struct survey_entry *survey_find(const struct survey *survey, const char *path)
{
    return survey->count > 0 ? bsearch(path, survey->entries, survey->count,
                                       sizeof(*survey->entries), compare_in_walk_order)
                             : NULL;
}

const struct repository *survey_repository(const struct survey *survey)
{
    return survey->repository_count > 0 && survey->repositories[0]->prefix[0] == '\0'
               ? survey->repositories[0]
               : NULL;
}

bool survey_hides(const struct survey *survey, const struct repository *repository,
                  const char *path)
{
    AUTO_FREE char *whole = path_join(repository->prefix, path);
    return hidden_paths_match(&survey->denied, whole, false) != NULL ||
           walk_list_covers(&survey->hidden, whole);
}

bool survey_hides_anything(const struct survey *survey)
{
    return survey->denied.count > 0 || survey->hidden.count > 0;
}

bool survey_is_lower(const struct survey *survey, const struct survey_entry *entry)
{
    return entry->ignored != SURVEY_NONE && !entry->overlaid &&
           survey->entries[entry->ignored].overlaid;
}

bool survey_has_stand_in(const struct survey *survey, const struct survey_entry *entry)
{
    return entry->stand_in != NULL &&
           (entry->parent == SURVEY_NONE || !survey->entries[entry->parent].hidden);
}

bool survey_is_copied(const struct survey *survey, const struct survey_entry *entry)
{
    return !entry->hidden && !entry->unreadable && !survey_is_lower(survey, entry) &&
           !path_is_within(entry->path, "chock.zon");
}

void survey_finish(struct survey *survey)
{
    for (size_t index = 0; index < survey->count; index++) {
        free(survey->entries[index].path);
        free(survey->entries[index].stand_in);
    }
    for (size_t index = 0; index < survey->repository_count; index++) {
        repository_destroy(survey->repositories[index]);
    }
    free(survey->entries);
    free(survey->repositories);
    hidden_paths_finish(&survey->denied);
    path_patterns_release(&survey->allow_read);
    strings_finish(&survey->checkouts);
    strings_finish(&survey->hidden);
    strings_finish(&survey->unreadable);
}
