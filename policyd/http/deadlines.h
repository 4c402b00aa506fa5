/*
 * Closes connections that keep the server waiting. The library's own timeout starts again with
 * every byte, so a client that drips them would hold its place for ever.
 */
#pragma once

#include "common/base/memory.h"

#include <stdint.h>

enum { DEADLINES_SLOWEST_BYTES_PER_S = 8 << 10 };

struct deadlines;
struct deadline;

/* A client has twice `idle_s`, or a third of it while seven in eight places are taken. */
NEVER_NULL struct deadlines *deadlines_create(uint64_t idle_s, uint64_t places);
void deadlines_destroy(struct deadlines *deadlines);

/* Starts waiting for a new connection. Remove it before its socket is closed. */
NEVER_NULL struct deadline *deadlines_add(struct deadlines *deadlines, int socket);
void deadlines_remove(struct deadlines *deadlines, struct deadline *deadline);

/* It is the client's turn, with more time for the bytes that it has to send or read. */
void deadline_start(struct deadline *deadline, uint64_t bytes);

/* It is the server's turn. */
void deadline_stop(struct deadline *deadline);

/* Shuts down the socket of each connection that is late, once a second. For one thread alone. */
void deadlines_enforce(struct deadlines *deadlines);
