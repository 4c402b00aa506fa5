/* Invites and enrolment. The server counts uses and checks expiry; it vouches for nobody. */
#pragma once

#include "policyd/http/request.h"

/* POST /v1/invites: registers the public half of an invite. */
int handle_invite(struct request *request, struct error *error);

/* POST /v1/invites/revoke. Devices that have used it stay. */
int handle_revoke_invite(struct request *request, struct error *error);

/* POST /v1/enrol: the chain proves that its sender holds both the invite and the device's key. */
int handle_enrol(struct request *request, struct error *error);
