/* What keys and /commands do. */
#pragma once

#include "agentd/ui/screen/state.h"

/* Acts on every key of the keyboard's last read. */
void input_handle(struct tui *tui);
