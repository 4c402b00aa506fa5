/* Who hosts this user's sessions, and where their evidence is. */
#pragma once

#include "agentd/protocol/session_info.h"

#include <sys/types.h>

/* The names within a host's directory. */
#define HOST_SOCKET "agent.sock"
#define HOST_KEY "device.pem"
#define HOST_PUBLIC_KEY_FILE "device.pub" /* Of a local host. Others have it in enrolment.json. */

struct host_place {
    char *directory; /* Absolute: the host's state, or chock's XDG state directory. */
    char *logs;      /* What holds this user's sessions: the same, except on a managed machine. */
    bool is_served;  /* CHOCK_AGENT named it, or the machine is managed. */
    bool managed;
};

#define AUTO_HOST_PLACE CLEANUP(host_place_finish)

/* Creates nothing. A managed machine refuses CHOCK_AGENT. */
int host_place_find(struct host_place *place, struct error *error);

/* Whether HOST_PUBLIC_KEY_FILE bears the very time of HOST_KEY's last change. It opens neither. */
bool host_public_key_is_current(const char *directory);

/*
 * Fills in what every host tells a session of this uid: the user's name, and the directories that
 * no sandbox may see, which are the host's and chock's own.
 */
void host_describe_user(const char *host_directory, uid_t uid, struct session_info *info);

void host_place_finish(struct host_place *place);
