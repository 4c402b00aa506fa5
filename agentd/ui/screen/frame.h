/* Where everything goes on the screen. */
#pragma once

#include "agentd/ui/screen/state.h"

enum { FRAME_SPIN_MS = 125 }; /* While a session runs, it changes this often. */

void frame_draw(struct tui *tui);
