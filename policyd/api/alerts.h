/* What is wrong with the evidence that devices have sent, for people to read and to dismiss. */
#pragma once

#include "policyd/http/request.h"

/* GET /v1/alerts: the open ones, paged. */
int handle_alerts(struct request *request, struct error *error);

/* GET /v1/alerts/evidence: the signed envelopes behind one, open or not. */
int handle_alert_evidence(struct request *request, struct error *error);

/* POST /v1/alerts/dismiss. Its evidence stays. */
int handle_dismiss_alert(struct request *request, struct error *error);
