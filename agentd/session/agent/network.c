#include "agentd/session/agent/network.h"

#include "common/base/file.h"

int agent_network_open(struct agent_network *network, struct relay_settings settings,
                       struct error *error)
{
    struct sandbox *sandbox = settings.confinement->sandbox;
    bool cut_off =
        policy_settings(settings.confinement->built_under)->net_background == POLICY_NET_NONE;
    network->relayed = settings.publishes_ports ? 0 : sandbox_add_network(sandbox, error);
    if (network->relayed < 0) {
        return -1;
    }
    network->background = cut_off ? sandbox_add_network(sandbox, error) : network->relayed;
    settings.network = network->relayed;
    return network->background < 0 ? -1 : relay_create(&settings, &network->relay, error);
}

void agent_network_close(struct agent_network *network)
{
    relay_release(&network->relay);
    if (network->background > 0 && network->background != network->relayed) {
        fd_close(&network->background);
    }
    if (network->relayed > 0) {
        fd_close(&network->relayed);
    }
    *network = (struct agent_network){0};
}
