/* The host's first message to a session, and the limits of those that follow. */
#pragma once

#include "agentd/recorder/link.h"

enum {
    WELCOME_LIMIT = 64 << 20,
    ANSWER_LIMIT = 64 << 10,
};

int welcome_send(int channel, const struct link_welcome *welcome, struct error *error);

/* Fails with the host's reason if it sends a refusal instead. */
int welcome_receive(int channel, struct link_welcome *welcome, struct error *error);

/* Adds a copy of a ceiling. */
void welcome_add_ceiling(struct link_welcome *welcome, const char *name, const char *text);
