#include "agentd/session/workspace/project_scan.h"

#include "agentd/session/workspace/hiding.h"
#include "agentd/session/workspace/project.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <mntent.h>
#include <stdlib.h>
#include <unistd.h>

static size_t find_parent(const struct project_scan *scan, const char *path)
{
    size_t parent = scan->count > 0 ? scan->count - 1 : PROJECT_SCAN_NONE;
    while (parent != PROJECT_SCAN_NONE && !path_is_within(path, scan->entries[parent].path)) {
        parent = scan->entries[parent].parent;
    }
    return parent;
}

/* The innermost repository that holds a path, and the path within it. */
static const struct repository *find_repository(const struct project_scan *scan, const char **path)
{
    for (size_t index = scan->repository_count; index-- > 0;) {
        const struct repository *repository = scan->repositories[index];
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
static void add_nested_repository(struct project_scan *scan, const struct walk_entry *found)
{
    AUTO_FREE char *marker = path_join(found->name, ".git");
    if (faccessat(found->directory, marker, F_OK, 0) < 0) {
        return;
    }
    AUTO_FREE char *directory = path_join(scan->root, found->path);
    struct repository *repository = NULL;
    struct error ignored = {0};
    if (project_has_git(directory) &&
        repository_read(scan->root, found->path, &repository, &ignored) == 0) {
        *ARRAY_PUSH(scan->repositories, scan->repository_count) = repository;
    }
}

struct walker {
    struct project_scan *scan;
    uid_t user;
};

static int add_entry(void *context, const struct walk_entry *found, struct error *error)
{
    (void)error;
    const struct walker *walker = context;
    struct project_scan *scan = walker->scan;
    mode_t mode = found->status.st_mode;
    if (!S_ISDIR(mode) && !S_ISREG(mode) && !S_ISLNK(mode)) {
        return WALK_ON;
    }
    size_t parent = find_parent(scan, found->path);
    struct project_scan_entry entry = {
        .status = found->status,
        .parent = parent,
        .ignored = parent != PROJECT_SCAN_NONE ? scan->entries[parent].ignored : PROJECT_SCAN_NONE,
        .unreadable = !is_readable(found, walker->user),
    };
    /* No real git directory is ever shown. In an overlay that takes a whiteout. */
    bool is_git = text_equal(found->name, ".git");
    if (is_git && entry.ignored == PROJECT_SCAN_NONE) {
        return WALK_ON;
    }
    entry.hidden = is_git;
    const char *inner = found->path;
    const struct repository *repository = find_repository(scan, &inner);
    if (repository != NULL && entry.ignored == PROJECT_SCAN_NONE) {
        entry.tracked = strings_search(&repository->tracked, inner);
        if (S_ISDIR(mode) && strings_search(&repository->ignored, inner)) {
            entry.ignored = scan->count;
        }
    }
    if (S_ISDIR(mode) && entry.ignored == PROJECT_SCAN_NONE && !entry.unreadable &&
        hidden_paths_match(&scan->denied, found->path, true) == NULL) {
        add_nested_repository(scan, found);
    }
    entry.path = xstrdup(found->path);
    *ARRAY_PUSH(scan->entries, scan->count) = entry;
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
static void choose_overlays(struct project_scan *scan, const char *scratch)
{
    AUTO_STRINGS struct strings mount_points = {0};
    bool listed = false;
    uid_t user = geteuid();
    gid_t group = getegid();
    for (size_t index = 0; index < scan->count; index++) {
        struct project_scan_entry *entry = &scan->entries[index];
        if (entry->ignored == PROJECT_SCAN_NONE) {
            continue;
        }
        if (!listed) {
            list_mount_points(scan->root, &mount_points);
            listed = true;
        }
        if (entry->ignored == index) {
            AUTO_FREE char *source = path_join(scan->root, entry->path);
            entry->overlaid = !entry->hidden && sandbox_can_overlay(source, scratch);
        }
        if (entry->status.st_uid != user || entry->status.st_gid != group || entry->unreadable ||
            strings_search(&mount_points, entry->path)) {
            scan->entries[entry->ignored].overlaid = false;
        }
    }
}

static void list_withheld(struct project_scan *scan)
{
    for (size_t index = 0; index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (entry->parent != PROJECT_SCAN_NONE && scan->entries[entry->parent].hidden) {
            continue;
        }
        if (entry->hidden || entry->unreadable) {
            strings_add(entry->hidden ? &scan->hidden : &scan->unreadable, entry->path);
        }
    }
    strings_sort(&scan->hidden);
    strings_sort(&scan->unreadable);
}

static void add_in_checkouts(const struct project_scan *scan, const struct strings *patterns,
                             struct strings *all)
{
    for (size_t index = 0; index < patterns->count; index++) {
        strings_add(all, patterns->items[index]);
        for (size_t top = 0; top < scan->checkouts.count; top++) {
            strings_addf(all, "%s/%s", scan->checkouts.items[top], patterns->items[index]);
        }
    }
}

/* Another checkout holds the project's files and history, so patterns apply from its top too. */
static void take_patterns(struct project_scan *scan, const struct policy_settings *settings)
{
    for (size_t index = 0; index < settings->hidden.count; index++) {
        AUTO_STRINGS struct strings deny = {0};
        AUTO_STRINGS struct strings allow = {0};
        add_in_checkouts(scan, &settings->hidden.lists[index].deny, &deny);
        add_in_checkouts(scan, &settings->hidden.lists[index].allow, &allow);
        hidden_paths_add(&scan->denied, &deny, &allow);
    }
    scan->allow_read = path_patterns_create(&settings->allow_read);
}

int project_scan_begin(const char *root, const struct policy_settings *settings,
                       struct project_scan *scan, struct error *error)
{
    scan->root = root;
    clock_gettime(CLOCK_REALTIME, &scan->started);
    if (stat(root, &scan->root_status) < 0) {
        return error_errno(error, "cannot examine %s", root);
    }
    if (project_has_git(root)) {
        struct repository *repository = NULL;
        if (repository_read(root, "", &repository, error) < 0) {
            return -1;
        }
        *ARRAY_PUSH(scan->repositories, scan->repository_count) = repository;
        if (settings->hidden.count > 0 &&
            repository_list_checkouts(repository, &scan->checkouts, error) < 0) {
            return -1;
        }
    }
    take_patterns(scan, settings);
    return 0;
}

int project_scan_complete(struct project_scan *scan, const struct store *store, struct error *error)
{
    if (walk_tree(scan->root, add_entry, &(struct walker){scan, geteuid()}, error) < 0) {
        return error_wrap(error, "cannot read the project");
    }
    AUTO_FREE char *cache = path_join(store->project, "cache");
    hiding_apply(scan, cache);
    choose_overlays(scan, store->directory);
    list_withheld(scan);
    return 0;
}

int project_scan_take(const char *root, const struct policy_settings *settings,
                      const struct store *store, struct project_scan *scan, struct error *error)
{
    return project_scan_begin(root, settings, scan, error) < 0
               ? -1
               : project_scan_complete(scan, store, error);
}

/* A walk sorts the names in each directory, so a slash comes before every other byte. */
static int compare_in_walk_order(const void *path, const void *entry)
{
    const unsigned char *left = path;
    const unsigned char *right =
        (const unsigned char *)((const struct project_scan_entry *)entry)->path;
    for (; *left != '\0' && *left == *right; left++) {
        right++;
    }
    return (*left == '/' ? 1 : *left * 2) - (*right == '/' ? 1 : *right * 2);
}

const struct project_scan_entry *project_scan_find(const struct project_scan *scan,
                                                   const char *path)
{
    return scan->count > 0 ? bsearch(path, scan->entries, scan->count, sizeof(*scan->entries),
                                     compare_in_walk_order)
                           : NULL;
}

const struct repository *project_scan_repository(const struct project_scan *scan)
{
    return scan->repository_count > 0 && scan->repositories[0]->prefix[0] == '\0'
               ? scan->repositories[0]
               : NULL;
}

bool project_scan_hides(const struct project_scan *scan, const struct repository *repository,
                        const char *path)
{
    AUTO_FREE char *whole = path_join(repository->prefix, path);
    return hidden_paths_match(&scan->denied, whole, false) != NULL ||
           walk_list_covers(&scan->hidden, whole);
}

bool project_scan_hides_anything(const struct project_scan *scan)
{
    return scan->denied.count > 0 || scan->hidden.count > 0;
}

bool project_scan_is_lower(const struct project_scan *scan, const struct project_scan_entry *entry)
{
    return entry->ignored != PROJECT_SCAN_NONE && !entry->overlaid &&
           scan->entries[entry->ignored].overlaid;
}

bool project_scan_has_stand_in(const struct project_scan *scan,
                               const struct project_scan_entry *entry)
{
    return entry->stand_in != NULL &&
           (entry->parent == PROJECT_SCAN_NONE || !scan->entries[entry->parent].hidden);
}

bool project_scan_is_copied(const struct project_scan *scan, const struct project_scan_entry *entry)
{
    return !entry->hidden && !entry->unreadable && !project_scan_is_lower(scan, entry) &&
           !path_is_within(entry->path, "chock.zon");
}

void project_scan_finish(struct project_scan *scan)
{
    for (size_t index = 0; index < scan->count; index++) {
        free(scan->entries[index].path);
        free(scan->entries[index].stand_in);
    }
    for (size_t index = 0; index < scan->repository_count; index++) {
        repository_destroy(scan->repositories[index]);
    }
    free(scan->entries);
    free(scan->repositories);
    hidden_paths_finish(&scan->denied);
    path_patterns_release(&scan->allow_read);
    strings_finish(&scan->checkouts);
    strings_finish(&scan->hidden);
    strings_finish(&scan->unreadable);
}
