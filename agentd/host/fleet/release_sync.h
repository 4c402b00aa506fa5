/* The thread that long-polls for releases. Nothing but fleet_stop ends it. */
#pragma once

#include "agentd/host/fleet/fleet.h"

/* Verifies and adopts {"files", "groups"}, and tells running sessions. Call it with the mutex. */
int sync_take_offer(struct fleet *fleet, cJSON *offer, struct error *error);

/* `context` is the struct fleet. */
void *sync_thread(void *context);
