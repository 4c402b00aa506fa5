#include "agentd/workspace/project.h"

#include "common/base/file.h"
#include "common/base/path.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool project_has_git(const char *directory)
{
    AUTO_FREE char *entry = path_join(directory, ".git");
    AUTO_FREE char *head = path_join(entry, "HEAD");
    struct stat status;
    return stat(entry, &status) == 0 && (S_ISREG(status.st_mode) || file_exists(head));
}

int project_find_root(const char *directory, char **root, struct error *error)
{
    AUTO_FREE char *start = realpath(directory, NULL);
    struct stat first;
    if (start == NULL || stat(start, &first) < 0) {
        return error_errno(error, "cannot find the directory %s", directory);
    }
    AUTO_FREE char *candidate = xstrdup(start);
    struct stat status;
    /* Like git, stop at the edge of the file system. */
    while (stat(candidate, &status) == 0 && status.st_dev == first.st_dev) {
        if (project_has_git(candidate)) {
            *root = STEAL(candidate);
            return 0;
        }
        if (strcmp(candidate, "/") == 0) {
            break;
        }
        AUTO_FREE char *child = candidate;
        candidate = path_parent(child);
    }
    *root = STEAL(start);
    return 0;
}
