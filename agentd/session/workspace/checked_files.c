#include "agentd/session/workspace/checked_files.h"

#include "agentd/session/workspace/manifest.h"
#include "common/base/path.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct file_version {
    uint64_t inode;
    int64_t changed_ns;
};

static struct file_version version_of(const struct stat *status)
{
    return (struct file_version){status->st_ino,
                                 status->st_ctim.tv_sec * 1000000000 + status->st_ctim.tv_nsec};
}

static int compare_versions(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct file_version));
}

void checked_files_load(struct checked_files *checked, const char *path)
{
    file_read(path, MANIFEST_MAX_ENTRIES * sizeof(struct file_version), &checked->earlier,
              &(struct error){0});
}

bool checked_files_hold(const struct checked_files *checked, const struct stat *status)
{
    struct file_version key = version_of(status);
    return bsearch(&key, buffer_text(&checked->earlier), checked->earlier.length / sizeof(key),
                   sizeof(key), compare_versions) != NULL;
}

void checked_files_add(struct checked_files *checked, const struct stat *status)
{
    struct file_version version = version_of(status);
    buffer_append(&checked->now, &version, sizeof(version));
}

void checked_files_save(struct checked_files *checked, const char *path)
{
    struct error ignored = {0};
    AUTO_FREE char *directory = path_parent(path);
    if (checked->now.length > 0 && directory_make(directory, 0700, &ignored) == 0) {
        qsort(checked->now.data, checked->now.length / sizeof(struct file_version),
              sizeof(struct file_version), compare_versions);
        file_replace(path, checked->now.data, checked->now.length, 0600, &ignored);
    }
}

void checked_files_finish(struct checked_files *checked)
{
    buffer_finish(&checked->earlier);
    buffer_finish(&checked->now);
}
