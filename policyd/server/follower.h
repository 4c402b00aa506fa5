/*
 * Keeps this replica's memory in step with the store, whichever replica wrote to it: the catalogue,
 * and the devices that were moved or revoked. Held polls then need nothing but memory. Its thread
 * also keeps the rollups current.
 */
#pragma once

#include "policyd/server/server.h"

/* Loads the catalogue, sets the server's `follower`, and starts a thread that awaits changes. */
int follower_start(struct server *server, struct error *error);

/* Reads what has changed, now, and wakes the held polls if anything has. */
int follower_catch_up(struct follower *follower, struct error *error);

/* Replaces a row of store_find_device if it is out of date. It does not use the store. */
void follower_refresh_device(struct follower *follower, cJSON **device);

/* Ends the thread, frees `*follower` and sets it to NULL. */
void follower_release(struct follower **follower);
