/*
 * Keeps this replica's memory in step with the store, whichever replica wrote to it: the repository
 * cache, and the devices that were moved or revoked. Held polls then need nothing but memory. Its
 * thread also keeps the daily totals current.
 */
#pragma once

#include "policyd/http/server.h"

/* Loads the cache, sets the server's `cache_sync`, and starts a thread that awaits changes. */
int cache_sync_start(struct server *server, struct error *error);

/* Reads what has changed, now, and wakes the held polls if anything has. */
int cache_sync_catch_up(struct server *server, struct error *error);

/* Replaces a row of store_find_device if it is out of date. It does not use the store. */
void cache_sync_refresh_device(struct cache_sync *cache_sync, cJSON **device);

/* Ends the thread, frees `*cache_sync` and sets it to NULL. */
void cache_sync_release(struct cache_sync **cache_sync);
