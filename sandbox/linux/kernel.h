/* System calls that older C libraries have no wrapper for. All return -1 and set errno. */
#pragma once

#include "common/base/error.h"

#include <linux/mount.h>
#include <stdint.h>

#define MOUNT_HARMLESS (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

/* A detached, private copy of the mounts at `path`, with MOUNT_ATTR_* flags added to them all. */
int kernel_clone_tree(int directory, const char *path, uint64_t attributes);

/* A new, detached file system. `options` holds key, value pairs and then NULL; a flag's value is
 * "". */
int kernel_new_mount(const char *type, const char *const *options, unsigned attributes);

/* Attaches a detached mount on top of the file that `target` has open. */
int kernel_attach(int tree, int target);

/* Adds MOUNT_ATTR_* flags to one mount. `idmap` is a user namespace for MOUNT_ATTR_IDMAP, or 0. */
int kernel_restrict_mount(int mount, uint64_t attributes, int idmap);

/* Opens a path below `directory` as O_PATH, following no link at all. */
int kernel_open_exactly(int directory, const char *path);

/* Writes one of the kernel's small control files, in a single write. */
int kernel_write_setting(const char *path, const char *text, struct error *error);
