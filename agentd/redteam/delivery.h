/* How a probe gets into a session: a command line, a chock.zon and the model's calls. No I/O. */
#pragma once

#include "agentd/redteam/fixture.h"
#include "agentd/redteam/probes.h"

struct probe_delivery {
    const char *command;
    struct strings arguments;
    struct strings rules; /* The options among those that an apply needs too. */
    char *policy_fields;  /* For fixture_set_policy. */
    cJSON *calls;         /* For mock_model_direct; may be NULL. */
};

#define AUTO_PROBE_DELIVERY CLEANUP(probe_delivery_finish)

int probe_delivery_init(struct probe_delivery *delivery, enum probe_channel channel,
                        const struct probe *probe, const struct fixture *fixture,
                        struct error *error);

void probe_delivery_finish(struct probe_delivery *delivery);
