/* The host's first message to a session. */
#pragma once

#include "agentd/recorder/link.h"

enum { WELCOME_LIMIT = 64 << 20 }; /* Also of each answer that follows. */

/* `bell` is that of arrivals.h, or -1. */
int welcome_send(int channel, const struct link_welcome *welcome, int bell, struct error *error);

/* Fails with the host's reason if it sends a refusal instead. `bell` may be NULL. */
int welcome_receive(int channel, struct link_welcome *welcome, int *bell, struct error *error);

/* Adds a copy of a ceiling. */
void welcome_add_ceiling(struct link_welcome *welcome, const char *name, const char *text);
