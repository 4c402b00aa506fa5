/* What the server says of its own keys, and of the enrolment keys' work. */
#pragma once

#include "policyd/http/request.h"

/* POST /v1/keys: makes a key for a root or a release to name. */
int handle_new_key(struct request *request, struct error *error);

/* GET /v1/keys: the invites and moves that a retiring enrolment key may have signed. */
int handle_keys(struct request *request, struct error *error);

/* GET /v1/identity: see common/tuf/pins.h. */
int handle_identity(struct request *request, struct error *error);
