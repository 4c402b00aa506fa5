#include "sandbox/linux/tree.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "sandbox/linux/kernel.h"

#include <errno.h>
#include <sys/stat.h>

int tree_open(int root, const char *path, bool is_directory)
{
    int fd = kernel_open_exactly(root, path);
    if (fd >= 0 || errno != ENOENT) {
        return fd;
    }
    AUTO_FREE char *parent_path = path_parent(path);
    AUTO_CLOSE int parent = tree_open(root, parent_path, true);
    if (parent < 0 || (is_directory ? mkdirat(parent, path_base(path), 0755)
                                    : mknodat(parent, path_base(path), S_IFREG | 0644, 0)) < 0) {
        return -1;
    }
    return kernel_open_exactly(root, path);
}

int tree_attach(int root, int mount, const char *path)
{
    struct stat status;
    if (mount < 0 || fstat(mount, &status) < 0) {
        return -1;
    }
    AUTO_CLOSE int target = tree_open(root, path, S_ISDIR(status.st_mode));
    return target < 0 ? -1 : kernel_attach(mount, target);
}

int tree_attach_new(int root, const char *type, const char *const *options, unsigned attributes,
                    const char *path)
{
    AUTO_CLOSE int mount = kernel_new_mount(type, options, attributes);
    return tree_attach(root, mount, path);
}

int tree_attach_clone(int root, int directory, const char *source, uint64_t attributes,
                      const char *path)
{
    AUTO_CLOSE int mount = kernel_clone_tree(directory, source, attributes);
    return tree_attach(root, mount, path);
}
