/* Takes a provider's key out of what its server says. A NULL key is none. */
#pragma once

#include "agentd/session/model/reply.h"

#define SCRUB_MARK "[key]"

/* Replaces `*text`, a heap string, with one that lacks the key. */
void scrub_text(char **text, const char *key);

/* The same for every string of a reply. */
void scrub_reply(struct reply *reply, const char *key);

/*
 * For text that arrives in pieces: returns what can be shown now, and keeps in `held` an ending
 * that could be the start of the key.
 */
NEVER_NULL char *scrub_piece(struct buffer *held, const char *piece, const char *key);
