/* Gathers what a reviewer needs to check a seal offline. Nothing here has to be trusted. */
#pragma once

#include "policyd/http/request.h"

/* GET /v1/attestation: the bundle of the earliest matching seal, and a list of any others. */
int handle_attestation(struct request *request, struct error *error);

/* Gives that route's answer, {bundle, others}, for the request's parameters. */
int attestation_find(struct request *request, cJSON **answer, struct error *error);

/* POST /v1/bundle: the bundle of one of the calling device's own seals. */
int handle_own_bundle(struct request *request, struct error *error);
