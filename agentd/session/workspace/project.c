#include "agentd/session/workspace/project.h"

#include "common/base/file.h"
#include "common/base/path.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Every root that this process has found. It is what project_owns() compares with. */
static struct strings found_roots;

bool project_has_git(const char *directory)
{
    AUTO_FREE char *entry = path_join(directory, ".git");
    AUTO_FREE char *head = path_join(entry, "HEAD");
    struct stat status;
    return stat(entry, &status) == 0 && (S_ISREG(status.st_mode) || file_exists(head));
}

static int find_root(const char *directory, char **root, struct error *error)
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

int project_find_root(const char *directory, char **root, struct error *error)
{
    if (find_root(directory, root, error) < 0) {
        return -1;
    }
    strings_add_unique(&found_roots, *root);
    return 0;
}

static char *resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved != NULL || path[0] != '/') {
        return resolved != NULL ? resolved : xstrdup(path);
    }
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *above = resolve(parent);
    return path_join(above, path_base(path));
}

bool project_owns(const char *path)
{
    /* A link inside the project may lead out today, and anywhere once the agent has changed it. */
    AUTO_FREE char *step = xstrdup(path);
    while (step[0] == '/' && step[1] != '\0') {
        AUTO_FREE char *real = resolve(step);
        for (size_t index = 0; index < found_roots.count; index++) {
            if (path_is_within(real, found_roots.items[index])) {
                return true;
            }
        }
        AUTO_FREE char *child = step;
        step = path_parent(child);
    }
    return step[0] != '/';
}

int project_check_root(const char *root, const struct strings *own_directories, struct error *error)
{
    AUTO_FREE char *home = NULL;
    AUTO_FREE char *state = NULL;
    if (path_home(&home, error) < 0 || path_xdg(PATH_STATE, "chock", &state, error) < 0) {
        return -1;
    }
    AUTO_FREE char *real_home = resolve(home);
    if (path_is_within(real_home, root)) {
        return error_set(error,
                         "the project %s holds your home directory. Run chock in a project's "
                         "own directory, after 'git init' if a repository above it is in the way",
                         root);
    }
    AUTO_STRINGS struct strings own = {0};
    strings_add(&own, state);
    if (own_directories != NULL) {
        strings_add_vector(&own, strings_vector(own_directories));
    }
    for (size_t index = 0; index < own.count; index++) {
        AUTO_FREE char *directory = resolve(own.items[index]);
        if (path_is_within(directory, root) || path_is_within(root, directory)) {
            return error_set(error,
                             "the project %s overlaps chock's own directory %s. Move one of them",
                             root, directory);
        }
    }
    return 0;
}
