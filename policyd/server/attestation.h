/* Gathers what a reviewer needs to check a seal offline. Nothing here has to be trusted. */
#pragma once

#include "policyd/server/request.h"

/* GET /v1/attestation: the bundle of the earliest matching seal, and a list of any others. */
int handle_attestation(struct request *request, struct error *error);
