/* The paths outside the sandbox that a session's commands tried to open, under --trace-files. */
#pragma once

#include "agentd/protocol/recorder_link.h"

struct traced_paths;

NEVER_NULL struct traced_paths *traced_paths_create(const char *root);

/* A sandbox_tracer. It keeps up to 1,000 paths, and none that the host could not have supplied. */
void traced_paths_add(void *traced, const char *path);

/* Appends the "files.traced" event. These two take NULL, and then do nothing. */
int traced_paths_record(struct traced_paths *traced, struct recorder_link *link,
                        struct error *error);
void traced_paths_destroy(struct traced_paths *traced);
