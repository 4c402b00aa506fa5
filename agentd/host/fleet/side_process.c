#include "agentd/host/fleet/side_process.h"

#include "common/base/channel.h"
#include "common/base/file.h"

#include <sys/prctl.h>
#include <unistd.h>

enum { CHANNEL_FD = 3 };

int side_process_start(const char *name, side_function *serve, const void *context,
                       struct error *error)
{
    int ends[2];
    if (channel_pair(ends, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_NAME, name);
        if (dup2(theirs, CHANNEL_FD) >= 0) {
            closefrom(CHANNEL_FD + 1);
            serve(CHANNEL_FD, context);
        }
        _exit(0);
    }
    return child < 0 ? error_errno(error, "cannot start %s", name) : fd_steal(&ours);
}
