/* What a service manager may hand to the monitor: its socket, and a control group to divide. */
#pragma once

#include "common/base/error.h"

#include <sys/types.h>

/*
 * Takes the socket of systemd's socket activation, which must be listening at `path`. `*listener`
 * is -1 if none was passed.
 */
int service_take_listener(const char *path, int *listener, struct error *error);

/*
 * If our control group is delegated, moves this process into a group below it and gives the
 * delegated one's directory. NULL otherwise. Call it before starting any process.
 */
char *service_divide_group(void);

/*
 * Moves a session's process into a part of that group in which its user's sandboxes can have groups
 * of their own. If it cannot, they fall back on rlimits and sampling.
 */
void service_place_session(const char *group, uid_t uid, pid_t session);
