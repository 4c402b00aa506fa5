#include "sandbox/linux/kernel.h"

#include "common/base/file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int kernel_clone_tree(int directory, const char *path, uint64_t attributes)
{
    unsigned whole = AT_RECURSIVE | AT_EMPTY_PATH;
    AUTO_CLOSE int tree =
        (int)syscall(SYS_open_tree, directory, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | whole);
    struct mount_attr change = {.attr_set = attributes, .propagation = MS_PRIVATE};
    if (tree < 0 || syscall(SYS_mount_setattr, tree, "", whole, &change, sizeof(change)) < 0) {
        return -1;
    }
    return fd_steal(&tree);
}

int kernel_new_mount(const char *type, const char *const *options, unsigned attributes)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    if (context < 0) {
        return -1;
    }
    for (; *options != NULL; options += 2) {
        bool is_flag = options[1][0] == '\0';
        if (syscall(SYS_fsconfig, context, is_flag ? FSCONFIG_SET_FLAG : FSCONFIG_SET_STRING,
                    options[0], is_flag ? NULL : options[1], 0) < 0) {
            return -1;
        }
    }
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0) {
        return -1;
    }
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
}

int kernel_attach(int tree, int target)
{
    return (int)syscall(SYS_move_mount, tree, "", target, "",
                        MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

int kernel_restrict_mount(int mount, uint64_t attributes, int idmap)
{
    struct mount_attr change = {.attr_set = attributes, .userns_fd = (uint64_t)idmap};
    return (int)syscall(SYS_mount_setattr, mount, "", AT_EMPTY_PATH, &change, sizeof(change));
}

int kernel_open_exactly(int directory, const char *path)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_NO_SYMLINKS | RESOLVE_IN_ROOT,
    };
    return (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));
}

int kernel_write_setting(const char *path, const char *text, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, text, strlen(text)) != (ssize_t)strlen(text)) {
        return error_errno(error, "cannot write %s", path);
    }
    return 0;
}
