#include "agentd/host/fleet/invite_file.h"

#include "common/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

int invite_file_open(const char *path, struct error *error)
{
    if (geteuid() != 0) {
        return error_set(error, "--from is for root. Give the invite on standard input");
    }
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0) {
        return error_errno(error, "cannot open %s", path);
    }
    if (!S_ISREG(status.st_mode) || status.st_uid != 0 ||
        (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
        return error_set(error,
                         "%s must be a file of root's with mode 0600. If others could read it, "
                         "revoke the invite and deliver a new one",
                         path);
    }
    return dup2(fd, STDIN_FILENO) < 0 ? error_errno(error, "cannot read %s", path) : 0;
}

int invite_file_remove(const char *path, struct error *error)
{
    return unlink(path) < 0 ? error_errno(error, "cannot remove %s", path) : 0;
}
