/*
 * What any code needs to act for one agent: the gate that decides, the log that records, and the
 * people to tell. A subagent has its own gate and log. All three are borrowed, so it may be copied.
 */
#pragma once

#include "agentd/session/gate/gate.h"

struct oversight {
    struct gate *gate; /* It holds the live policy: see gate_copy_policy. */
    struct recorder_link *link;
    struct client_link *clients;
};
