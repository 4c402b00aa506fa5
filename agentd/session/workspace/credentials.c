#include "agentd/session/workspace/credentials.h"

#include "agentd/session/workspace/checked_files.h"
#include "agentd/session/workspace/credential_names.h"
#include "agentd/session/workspace/package_settings.h"
#include "agentd/session/workspace/private_keys.h"
#include "agentd/session/workspace/stamp.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAST_KEY_BYTES = 32,
    MOST_KEY_BYTES = 64 << 10, /* Of a file whose name says nothing. */
    MOST_PEM_BYTES = 4 << 20,
    MOST_RECORD_BYTES = 16 << 20,
    LEAST_WORTH_REMEMBERING = 200, /* Files: fewer are read sooner than a list is saved. */
};

/* Directories whose subdirectories are installed packages, and the file that proves each. */
static const struct {
    const char *name;
    const char *proof;
} package_directories[] = {
    {"node_modules", "."},          {"bower_components", "."},
    {"unplugged", "../../.yarn"},   {"site-packages", "."},
    {"dist-packages", "."},         {"lib", "../conda-meta"},
    {"share", "../conda-meta"},     {"gems", "../specifications"},
    {"vendor", "modules.txt"},      {"vendor", "composer/installed.json"},
    {"vendor", "../Cargo.lock"},    {"mod", "cache/download"},
    {"registry", "CACHEDIR.TAG"},   {"deps", "../mix.lock"},
    {"_deps", "../CMakeCache.txt"}, {"Pods", "Manifest.lock"},
    {"modules", "modules.json"},
};

enum zone { ZONE_ORDINARY, ZONE_OF_PACKAGES, ZONE_IN_PACKAGE, ZONE_OF_CREDENTIALS };

struct search {
    struct project_scan *scan;
    struct walk_cursor files;
    struct checked_files checked;
    size_t read_count;
};

static void search_finish(struct search *search)
{
    walk_cursor_finish(&search->files);
    checked_files_finish(&search->checked);
}

static enum zone zone_of(const struct project_scan *scan, size_t index, enum zone above)
{
    const struct project_scan_entry *directory = &scan->entries[index];
    const char *name = path_base(directory->path);
    if (above != ZONE_ORDINARY) {
        return above != ZONE_OF_PACKAGES    ? above
               : text_equal(name, ".cache") ? ZONE_ORDINARY
                                            : ZONE_IN_PACKAGE;
    }
    for (size_t row = 0; row < ARRAY_LENGTH(package_directories); row++) {
        AUTO_FREE char *proof =
            text_equal(name, package_directories[row].name)
                ? xasprintf("%s/%s/%s", scan->root, directory->path, package_directories[row].proof)
                : NULL;
        if (proof != NULL && file_exists(proof)) {
            return ZONE_OF_PACKAGES;
        }
    }
    bool is_ignored = directory->ignored == index ||
                      (directory->is_ignored && !scan->entries[directory->parent].is_ignored);
    return credential_directory_is_named(name, is_ignored) ? ZONE_OF_CREDENTIALS : ZONE_ORDINARY;
}

/* A file that has gone is empty. */
static bool read_entry(struct search *search, const struct project_scan_entry *entry, size_t limit,
                       struct buffer *text)
{
    int directory = walk_cursor_parent(&search->files, entry->path);
    AUTO_CLOSE int fd = directory < 0 ? -1
                                      : openat(directory, path_base(entry->path),
                                               O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? errno == ENOENT : fd_read_all(fd, limit, text, &(struct error){0}) == 0;
}

static bool holds_private_key(struct search *search, const struct project_scan_entry *entry)
{
    if (!S_ISREG(entry->status.st_mode) || entry->status.st_size < LEAST_KEY_BYTES ||
        entry->status.st_size > MOST_KEY_BYTES) {
        return false;
    }
    if (!checked_files_hold(&search->checked, &entry->status)) {
        AUTO_BUFFER struct buffer text = {0};
        search->read_count++;
        if (!read_entry(search, entry, MOST_PEM_BYTES, &text) ||
            private_key_is_in(buffer_text(&text), text.length)) {
            return true;
        }
    }
    if (stamp_is_settled(&entry->status, search->scan->started)) {
        checked_files_add(&search->checked, &entry->status);
    }
    return false;
}

static bool is_public_pem(struct search *search, const struct project_scan_entry *entry)
{
    AUTO_BUFFER struct buffer text = {0};
    return read_entry(search, entry, MOST_PEM_BYTES, &text) &&
           (text.length == 0 || private_key_is_absent_from_pem(text.data, text.length));
}

/* Settings that cannot be read and understood are hidden with no stand-in. */
static bool settings_hold_credentials(struct search *search, const struct project_scan_entry *file,
                                      struct project_scan_entry *name)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer filtered = {0};
    if (!read_entry(search, file, PACKAGE_SETTINGS_MOST_BYTES, &text) ||
        text_normalise_saved(&text, &(struct error){0}) < 0 ||
        private_key_is_in(buffer_text(&text), text.length) ||
        strlen(buffer_text(&text)) != text.length) {
        return true;
    }
    if (!package_settings_filter(name->path, buffer_text(&text), &filtered)) {
        return false;
    }
    name->stand_in = buffer_steal(&filtered);
    return true;
}

/* pnpm copies the address of each registry from the user's settings, password included. */
static bool pnpm_record_holds_credentials(struct search *search, struct project_scan_entry *entry)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer cleaned = {0};
    if (!read_entry(search, entry, MOST_RECORD_BYTES, &text)) {
        return true;
    }
    if (!package_settings_clean_urls(buffer_text(&text), &cleaned)) {
        return false;
    }
    entry->stand_in = buffer_steal(&cleaned);
    return true;
}

/* The entry that a link leads to, or NULL if that is nowhere in the project. */
static const struct project_scan_entry *link_target(const struct project_scan *scan,
                                                    const struct project_scan_entry *link)
{
    AUTO_FREE char *path = path_join(scan->root, link->path);
    AUTO_FREE char *real = realpath(path, NULL);
    return real != NULL && path_is_within(real, scan->root)
               ? project_scan_find(scan, path_below(real, scan->root))
               : NULL;
}

/* A link to a tracked file holds no secret, and neither does one to a directory. */
static bool holds_credentials(struct search *search, struct project_scan_entry *entry,
                              enum zone zone)
{
    if (zone == ZONE_OF_PACKAGES && S_ISREG(entry->status.st_mode) &&
        text_equal(path_base(entry->path), ".modules.yaml")) {
        return pnpm_record_holds_credentials(search, entry);
    }
    enum credential_name name = credential_name_of(entry->path, zone == ZONE_OF_CREDENTIALS);
    if (name == NAME_OF_BUILD_OUTPUT || name == NAME_OF_ANYTHING) {
        return name == NAME_OF_ANYTHING && holds_private_key(search, entry);
    }
    const struct project_scan_entry *file =
        S_ISLNK(entry->status.st_mode) ? link_target(search->scan, entry) : entry;
    if (file == NULL || file->tracked || S_ISDIR(file->status.st_mode)) {
        return file == NULL && name == NAME_OF_CREDENTIALS;
    }
    if (name == NAME_OF_SETTINGS) {
        return file->hidden || settings_hold_credentials(search, file, entry);
    }
    return name == NAME_OF_CREDENTIALS || !is_public_pem(search, file);
}

/* Of a directory that starts empty, a session can see only the files that have another name. */
static bool is_within_reach(const struct project_scan *scan, const struct project_scan_entry *entry)
{
    return !project_scan_is_left_out(scan, entry) || project_scan_is_lower(scan, entry) ||
           S_ISLNK(entry->status.st_mode) || entry->status.st_nlink > 1;
}

void credentials_hide(struct project_scan *scan, const char *cache)
{
    CLEANUP(search_finish) struct search search = {.scan = scan, .files = WALK_CURSOR_INIT};
    AUTO_FREE char *checked = path_join(cache, "no-keys-1");
    AUTO_FREE enum zone *zones = xcalloc(scan->count + 1, sizeof(*zones));
    walk_cursor_open(&search.files, scan->root, &(struct error){0});
    checked_files_load(&search.checked, checked);
    for (size_t index = 0; index < scan->count; index++) {
        struct project_scan_entry *entry = &scan->entries[index];
        enum zone zone = entry->parent != PROJECT_SCAN_NONE ? zones[entry->parent] : ZONE_ORDINARY;
        if (S_ISDIR(entry->status.st_mode)) {
            zones[index] = zone_of(scan, index, zone);
        } else if (zone != ZONE_IN_PACKAGE && is_within_reach(scan, entry) && !entry->tracked &&
                   !entry->hidden && !entry->unreadable &&
                   !path_is_within(entry->path, "chock.zon") &&
                   path_patterns_match(scan->allow_read, entry->path) == NULL) {
            entry->has_credentials = holds_credentials(&search, entry, zone);
            entry->hidden = entry->has_credentials;
        }
    }
    if (search.read_count >= LEAST_WORTH_REMEMBERING) {
        checked_files_save(&search.checked, checked);
    }
}
