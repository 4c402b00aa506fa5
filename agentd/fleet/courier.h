/*
 * The threads that empty the outbox: one for the server and one for the sinks, so that neither
 * waits for the other. They serve only the destinations that the ceiling in force names.
 */
#pragma once

#include "agentd/fleet/fleet.h"

struct courier;

#define AUTO_COURIER CLEANUP(courier_release)

/* Queues the log of a new seal, and returns once that is durable. No courier need be running. */
int courier_queue(struct fleet *fleet, const char *envelope, size_t length, struct error *error);

/* Call it after fleet_start, with signals blocked, and release it before fleet_close. */
int courier_start(struct fleet *fleet, struct courier **courier, struct error *error);

/* Breaks off any delivery, which stays queued. Frees `*courier` and sets it to NULL. */
void courier_release(struct courier **courier);
