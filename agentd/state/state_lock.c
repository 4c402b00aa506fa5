#include "agentd/state/state_lock.h"

#include "common/base/file.h"
#include "common/base/path.h"

#include <errno.h>
#include <fcntl.h>

#define LOCK_FILE "fleet.lock"

int state_lock_take(const char *directory, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, LOCK_FILE);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &lock) == 0) {
        return fd_steal(&fd);
    }
    if (errno != EWOULDBLOCK) {
        return error_errno(error, "cannot lock %s", path);
    }
    error_set(error, "another chock-agentd is already using %s", directory);
    error->number = EWOULDBLOCK;
    return -1;
}

bool state_lock_is_held(const char *directory)
{
    AUTO_FREE char *path = path_join(directory, LOCK_FILE);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
