/* The thread that long-polls for releases. Nothing but fleet_stop ends it. */
#pragma once

/* `context` is the struct fleet. */
void *sync_thread(void *context);
