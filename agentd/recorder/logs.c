#include "agentd/recorder/logs.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/evidence/session_id.h"

#include <errno.h>
#include <fcntl.h>

#define SESSIONS "sessions"

char *logs_path(const char *directory, const char *session, const char *name)
{
    return name != NULL ? xasprintf("%s/" SESSIONS "/%s/%s", directory, session, name)
                        : xasprintf("%s/" SESSIONS "/%s", directory, session);
}

int logs_list(const char *directory, struct strings *sessions, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, SESSIONS);
    AUTO_STRINGS struct strings names = {0};
    struct error failure = {0};
    if (directory_list(path, &names, &failure) < 0 && failure.number != ENOENT) {
        *error = failure;
        return -1;
    }
    for (size_t index = 0; index < names.count; index++) {
        if (session_id_is_valid(names.items[index])) {
            strings_add(sessions, names.items[index]);
        }
    }
    return 0;
}

static int open_locked(const char *directory, const char *session, int flags, struct error *error)
{
    AUTO_FREE char *path = logs_path(directory, session, LOGS_LOG);
    AUTO_CLOSE int log = open(path, O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
    if (log < 0) {
        return error_errno(error, "cannot open %s", path);
    }
    if (fcntl(log, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0) {
        return error_errno(error, "cannot lock %s", path);
    }
    return fd_steal(&log);
}

int logs_create(const char *directory, const char *session, struct error *error)
{
    AUTO_FREE char *path = logs_path(directory, session, NULL);
    if (directory_make(path, 0700, error) < 0) {
        return -1;
    }
    return open_locked(directory, session, O_CREAT | O_EXCL, error);
}

int logs_reopen(const char *directory, const char *session, struct error *error)
{
    return open_locked(directory, session, 0, error);
}

int logs_sync_names(const char *directory, const char *session, struct error *error)
{
    AUTO_FREE char *own = logs_path(directory, session, NULL);
    AUTO_FREE char *all = path_parent(own);
    return directory_sync(own, error) < 0 ? -1 : directory_sync(all, error);
}

bool logs_is_locked(int log)
{
    struct flock lock = {.l_type = F_RDLCK};
    return fcntl(log, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
