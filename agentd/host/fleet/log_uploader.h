/*
 * The threads that empty the outbox: one for the server and one for the sinks, so that neither
 * waits for the other. They serve only the destinations that the ceiling in force names.
 */
#pragma once

#include "agentd/host/fleet/fleet.h"

struct log_uploader;

#define AUTO_LOG_UPLOADER CLEANUP(log_uploader_release)

/* Queues the log of a new seal, and returns once that is durable. No uploader need be running. */
int log_uploader_queue(struct fleet *fleet, const char *envelope, size_t length,
                       struct error *error);

/* Call it after fleet_start, with signals blocked, and release it before fleet_close. */
int log_uploader_start(struct fleet *fleet, int sinks, struct log_uploader **uploader,
                       struct error *error);

/* Breaks off any delivery, which stays queued. Frees `*uploader` and sets it to NULL. */
void log_uploader_release(struct log_uploader **uploader);
