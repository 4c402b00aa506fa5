/* Making and revoking tokens. The caller makes the secret, so the server sees only its digest. */
#pragma once

#include "policyd/http/request.h"

/* POST /v1/tokens and POST /v1/tokens/revoke. */
int handle_create_token(struct request *request, struct error *error);
int handle_revoke_token(struct request *request, struct error *error);
