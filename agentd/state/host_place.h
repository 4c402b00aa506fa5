/* Who hosts this user's sessions, and where their evidence is. */
#pragma once

#include "common/base/strings.h"
#include "common/crypto/key.h"

/* The names within a host's directory. */
#define HOST_SOCKET "agent.sock"
#define HOST_KEY "device.pem"

struct host_place {
    char *directory; /* Absolute: the agent's state, or chock's XDG state directory. */
    char *logs;      /* What holds this user's sessions: the same, except on a managed machine. */
    bool has_agent;  /* CHOCK_AGENT named it, or the machine is managed. */
    bool managed;
};

#define AUTO_HOST_PLACE CLEANUP(host_place_finish)

/* Creates nothing. A managed machine refuses CHOCK_AGENT. */
int host_place_find(struct host_place *place, struct error *error);

/* The key that this host seals with. `error->number` is ENOENT if it has none yet. */
int host_trusted_key(const struct host_place *place, struct public_key *key, struct error *error);

/* Adds the directories that no sandbox may see: the host's, and chock's own for this user. */
void host_own_directories(const char *host_directory, struct strings *directories);

void host_place_finish(struct host_place *place);
