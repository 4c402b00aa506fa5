/* The lock that keeps a state directory to one host, and shows others that it is running. */
#pragma once

#include "common/base/error.h"

/* Returns the descriptor that holds it. `error->number` is EWOULDBLOCK if it is held. */
int state_lock_take(const char *directory, struct error *error);

/* Looks without taking, so that it can never make a starting host fail. */
bool state_lock_is_held(const char *directory);
