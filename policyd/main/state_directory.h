/* A server's state directory: its keys, its lock, and by default its database. */
#pragma once

#include "common/base/error.h"

#define STATE_DATABASE "policyd.db"
#define STATE_MOVED "moved" /* Says that the database there is no longer the fleet's. */

/* Makes the directory if it is absent, and returns the descriptor that holds its lock. */
int state_directory_lock(const char *directory, struct error *error);

/* Gives a copy of `given`, or if that is NULL, the URL of the directory's own database. */
int state_directory_database_url(const char *directory, const char *given, char **url,
                                 struct error *error);
