/* Gives the terminal back when a signal ends the process, whatever the process was doing. */
#pragma once

#include <stdbool.h>

/*
 * Saves the terminal's present modes. From now on each signal that would end the process first
 * writes `undo` and restores them. A signal that is ignored, as under nohup, stays so.
 */
void rescue_prepare(const char *undo);

/* Says whether the terminal is in our modes, and so needs that. */
void rescue_set_needed(bool needed);
