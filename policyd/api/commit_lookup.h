/* What a reviewer needs in order to judge commits. chockctl verifies all of it for itself. */
#pragma once

#include "policyd/http/request.h"

enum { LOOKUP_BODY_LIMIT = 64 << 10 };

/* POST /v1/lookup: the seals that have any of some "references". It changes nothing. */
int handle_lookup(struct request *request, struct error *error);

/* GET /v1/signers: a paged list of every device's enrolment. */
int handle_signers(struct request *request, struct error *error);
