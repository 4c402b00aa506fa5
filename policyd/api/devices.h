/* Revoking a device, and moving it between groups. Its held poll learns of it at once. */
#pragma once

#include "policyd/http/request.h"

/* POST /v1/devices/revoke. There is no way back, and the seals that have arrived stay. */
int handle_revoke_device(struct request *request, struct error *error);

/* POST /v1/devices/move: succeeds only if the device is still in the groups that the caller saw. */
int handle_move_device(struct request *request, struct error *error);
