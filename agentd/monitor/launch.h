/* Starting a session process. It needs no key, so a process other than the recorder may do it. */
#pragma once

#include "agentd/protocol/recorder_link.h"

#include <sys/types.h>

/*
 * Starts this program again as a session process that talks to `client`, in a process group of its
 * own. Returns the recorder's end of its link. The caller keeps its copy of `client`.
 */
int launch_session(int client, pid_t *pid, struct error *error);

/* The same for root. The process has no environment, and becomes the user who holds `client`. */
int launch_session_for_caller(int client, pid_t *pid, struct error *error);

/* Fills in what every host tells a session of this uid: the user and the directories to hide. */
void launch_prepare_welcome(const char *host_directory, uid_t uid, struct session_info *info);
