/* Which of a repository's refs a session changed. What cannot come back is named in the work. */
#pragma once

#include "agentd/session/apply/replay.h"

/* Reads the real repository's refs, adds the moves, and loads the graph under them. */
int moves_find(struct replay *replay, struct error *error);

/* Removes a move, so that the next one takes its place. */
void moves_drop(struct replay *replay, size_t index);

bool move_is_tag(const struct ref_move *move);
void move_finish(struct ref_move *move);
