/* A limit on the rate at which one address may fail authentication. */
#pragma once

#include "policyd/http/request.h"

/*
 * Past the limit, turns a 401 into a 429 and returns true: the answer is then to be held back until
 * `hold_until_ms`. Credentials are always checked first, so nobody can lock out a shared address.
 */
bool auth_throttle_delay(struct request *request);
