/* Paged lists, oldest first unless asked otherwise: {"items": [...], "next": the `after` of the
 * next page, or null}. */
#pragma once

#include "policyd/http/request.h"

/* GET /v1/audit, /v1/invites, /v1/tokens, /v1/devices and /v1/sessions. */
int handle_audit(struct request *request, struct error *error);
int handle_invites(struct request *request, struct error *error);
int handle_tokens(struct request *request, struct error *error);
int handle_devices(struct request *request, struct error *error);
int handle_sessions(struct request *request, struct error *error);

/* GET /v1/seals: whole envelopes, with the groups that each one's device is in now. */
int handle_envelopes(struct request *request, struct error *error);
