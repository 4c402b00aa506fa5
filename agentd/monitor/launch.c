#include "agentd/monitor/launch.h"

#include "agentd/state/host_client.h"
#include "agentd/state/host_place.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/process.h"

#include <errno.h>
#include <pwd.h>

static int launch(int client, bool for_caller, pid_t *pid, struct error *error)
{
    int ends[2];
    if (channel_pair(ends, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    const struct process_request request = {
        .program = "/proc/self/exe",
        .argv = (const char *const[]){program_invocation_short_name, SESSION_PROCESS_COMMAND,
                                      for_caller ? "--" SESSION_FOR_CALLER : NULL, NULL},
        .environment = for_caller ? (const char *const[]){NULL} : NULL,
        .directory = "/",
        .new_session = true,
    };
    const int fds[] = {-1, -1, -1, [SESSION_CLIENT_FD] = client, [SESSION_RECORDER_FD] = theirs};
    if (process_start(&request, fds, ARRAY_LENGTH(fds), pid, error) < 0) {
        return error_wrap(error, "cannot start a session");
    }
    return fd_steal(&ours);
}

int launch_session(int client, pid_t *pid, struct error *error)
{
    return launch(client, false, pid, error);
}

int launch_session_for_caller(int client, pid_t *pid, struct error *error)
{
    return launch(client, true, pid, error);
}

void launch_prepare_welcome(const char *host_directory, uid_t uid, struct session_info *info)
{
    struct passwd storage;
    struct passwd *account = NULL;
    char text[4096];
    getpwuid_r(uid, &storage, text, sizeof(text), &account);
    info->user = account != NULL ? xstrdup(account->pw_name) : xasprintf("%u", (unsigned)uid);
    host_own_directories(host_directory, &info->own_directories);
}
