#include "agentd/state/session_logs.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/history/session_id.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define SESSIONS "sessions"
#define USERS "users"

enum { USER_LIMIT_GIB = 4 };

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

char *logs_user_directory(const char *state, unsigned uid)
{
    return xasprintf("%s/" USERS "/%u", state, uid);
}

static struct posix_acl_xattr_entry acl_entry(uint16_t tag, uint16_t permissions, uint32_t id)
{
    return (struct posix_acl_xattr_entry){htole16(tag), htole16(permissions), htole32(id)};
}

/* An access list, because a user who owned the directory could change what is in it. */
int logs_admit_user(const char *state, unsigned uid, struct error *error)
{
    const uint32_t nobody = (uint32_t)ACL_UNDEFINED_ID;
    const struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry entries[5];
    } access = {
        {htole32(POSIX_ACL_XATTR_VERSION)},
        {
            acl_entry(ACL_USER_OBJ, ACL_READ | ACL_WRITE | ACL_EXECUTE, nobody),
            acl_entry(ACL_USER, ACL_READ | ACL_EXECUTE, uid),
            acl_entry(ACL_GROUP_OBJ, 0, nobody),
            acl_entry(ACL_MASK, ACL_READ | ACL_EXECUTE, nobody),
            acl_entry(ACL_OTHER, 0, nobody),
        },
    };
    AUTO_FREE char *users = path_join(state, USERS);
    AUTO_FREE char *path = logs_user_directory(state, uid);
    bool is_new = !file_exists(path);
    if (directory_make(users, 0711, error) < 0 || directory_make(path, 0700, error) < 0) {
        return -1;
    }
    /* By descriptor, because Landlock has no say over setxattr. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || fsetxattr(fd, "system.posix_acl_access", &access, sizeof(access), 0) < 0) {
        return error_errno(error, "cannot set a POSIX access list on %s", path);
    }
    return is_new && (directory_sync(users, error) < 0 || directory_sync(state, error) < 0) ? -1
                                                                                            : 0;
}

void logs_directories(const char *state, struct strings *directories)
{
    strings_add(directories, state);
    path_glob(state, USERS "/*", directories);
}

int logs_store(const char *state, const char *session, const char *name,
               const struct buffer *content, struct error *error)
{
    AUTO_STRINGS struct strings places = {0};
    logs_directories(state, &places);
    for (size_t index = 0; index < places.count; index++) {
        AUTO_FREE char *directory = logs_path(places.items[index], session, NULL);
        AUTO_FREE char *path = path_join(directory, name);
        mode_t mode = index == 0 ? 0600 : 0644;
        if (file_exists(directory) &&
            file_replace(path, content->data, content->length, mode, error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int64_t size_of(const char *directory, const char *session, const char *name)
{
    AUTO_FREE char *path = logs_path(directory, session, name);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

int logs_check_quota(const char *directory, struct error *error)
{
    AUTO_STRINGS struct strings sessions = {0};
    int64_t size = 0;
    logs_list(directory, &sessions, &(struct error){0});
    for (size_t index = 0; index < sessions.count; index++) {
        size += size_of(directory, sessions.items[index], LOGS_LOG) +
                size_of(directory, sessions.items[index], LOGS_SEAL);
    }
    if (size >= (int64_t)USER_LIMIT_GIB << 30) {
        return error_set(error,
                         "your logs have reached the limit of %d GiB. Ask an administrator to "
                         "remove old ones from %s",
                         USER_LIMIT_GIB, directory);
    }
    return 0;
}

static int open_locked(const char *directory, const char *session, int flags, mode_t mode,
                       struct error *error)
{
    AUTO_FREE char *path = logs_path(directory, session, LOGS_LOG);
    AUTO_CLOSE int log = open(path, O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC | flags, mode);
    if (log < 0) {
        return error_errno(error, "cannot open %s", path);
    }
    if (fcntl(log, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0) {
        return error_errno(error, "cannot lock %s", path);
    }
    return fd_steal(&log);
}

int logs_create(const char *directory, const char *session, bool shared, struct error *error)
{
    AUTO_FREE char *path = logs_path(directory, session, NULL);
    if (directory_make(path, shared ? 0755 : 0700, error) < 0) {
        return -1;
    }
    return open_locked(directory, session, O_CREAT | O_EXCL, shared ? 0644 : 0600, error);
}

int logs_reopen(const char *directory, const char *session, struct error *error)
{
    return open_locked(directory, session, 0, 0, error);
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
