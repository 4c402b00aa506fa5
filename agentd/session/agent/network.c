#include "agentd/session/agent/network.h"

int agent_network_open(struct agent_network *network, struct session *session, bool is_first,
                       const char *model, const char *agent_kind, struct error *error)
{
    bool cut_off = policy_settings(session->loaded.policy)->net_background == POLICY_NET_NONE;
    network->relayed = is_first ? 0 : sandbox_add_network(session->sandbox, error);
    if (network->relayed < 0) {
        return -1;
    }
    network->background = cut_off ? sandbox_add_network(session->sandbox, error) : network->relayed;
    struct relay_settings settings = {
        .session = session,
        .network = network->relayed,
        .tool = POLICY_COMMAND_TOOL,
        .model = model,
        .agent_kind = agent_kind,
        .publishes_ports = is_first,
    };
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
