/* An agent's network. The relay cannot tell callers apart, so no two agents share one. */
#pragma once

#include "agentd/session/net/relay.h"

struct agent_network {
    int relayed; /* For struct sandbox_command. The first agent has the sandbox's own, which is 0.
                  */
    int background; /* The same, unless .policy.net.background keeps the relay from those calls. */
    struct relay *relay;
};

/* Needs the sandbox. `settings` lacks only its network. Only the first agent publishes ports. */
int agent_network_open(struct agent_network *network, struct relay_settings settings,
                       struct error *error);

/* Refuses any open question about a connection. It may be closed already. */
void agent_network_close(struct agent_network *network);
