#include "agentd/monitor/service_manager.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

#define MOST_USER_GROUPS "256"

enum { FIRST_PASSED_FD = 3 };

int service_take_listener(const char *path, int *listener, struct error *error)
{
    AUTO_FREE char *self = xasprintf("%d", getpid());
    bool is_passed = text_equal(getenv("LISTEN_PID"), self);
    bool is_single = text_equal(getenv("LISTEN_FDS"), "1");
    unsetenv("LISTEN_PID");
    unsetenv("LISTEN_FDS");
    unsetenv("LISTEN_FDNAMES");
    *listener = -1;
    if (!is_passed) {
        return 0;
    }
    struct sockaddr_un address = {0};
    socklen_t size = sizeof(address) - 1;
    int type = 0;
    if (!is_single || getsockname(FIRST_PASSED_FD, (struct sockaddr *)&address, &size) < 0 ||
        address.sun_family != AF_UNIX || !text_equal(address.sun_path, path) ||
        getsockopt(FIRST_PASSED_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof(type)}) < 0 ||
        type != SOCK_STREAM || fcntl(FIRST_PASSED_FD, F_SETFD, FD_CLOEXEC) < 0) {
        return error_set(error, "the socket unit must have ListenStream=%s, and nothing else",
                         path);
    }
    *listener = FIRST_PASSED_FD;
    return 0;
}

static bool set(const char *group, const char *name, const char *value)
{
    AUTO_FREE char *path = path_join(group, name);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && write(fd, value, strlen(value)) >= 0;
}

static bool make(const char *group)
{
    return mkdir(group, 0755) == 0 || errno == EEXIST;
}

/* Only a group that holds no process can pass its controllers on, so processes live in leaves. */
static bool enter_leaf(const char *group, const char *name, pid_t pid)
{
    AUTO_FREE char *leaf = path_join(group, name);
    AUTO_FREE char *number = xasprintf("%d", pid);
    if (!make(leaf) || !set(leaf, "cgroup.procs", number)) {
        return false;
    }
    set(group, "cgroup.subtree_control", "+memory +pids");
    return true;
}

/* systemd marks a delegated group with an attribute. Any other belongs to whoever made it. */
char *service_divide_group(void)
{
    AUTO_BUFFER struct buffer lines = {0};
    buffer_append_byte(&lines, '\n');
    file_read("/proc/self/cgroup", 1 << 16, &lines, &(struct error){0});
    const char *own = strstr(lines.data, "\n0::/");
    if (own == NULL) {
        return NULL;
    }
    own += strlen("\n0::");
    AUTO_FREE char *group = xasprintf("/sys/fs/cgroup%.*s", (int)strcspn(own, "\n"), own);
    char mark = 0;
    if (getxattr(group, "trusted.delegate", &mark, 1) < 0) {
        getxattr(group, "user.delegate", &mark, 1);
    }
    return mark == '1' && enter_leaf(group, "agent", getpid()) ? STEAL(group) : NULL;
}

/*
 * Moving a process takes a right to the groups' common ancestor, so users stay in their own part.
 */
void service_place_session(const char *group, uid_t uid, pid_t session)
{
    AUTO_FREE char *part = xasprintf("%s/user-%u", group, uid);
    AUTO_FREE char *members = path_join(part, "cgroup.procs");
    if (make(part) && set(part, "cgroup.max.descendants", MOST_USER_GROUPS) &&
        chown(part, uid, (gid_t)-1) == 0 && chown(members, uid, (gid_t)-1) == 0) {
        enter_leaf(part, "sessions", session);
    }
}
