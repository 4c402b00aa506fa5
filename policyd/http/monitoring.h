/* What probes and Prometheus see. */
#pragma once

#include "policyd/http/request.h"

NEVER_NULL struct metrics *metrics_create(void);
void metrics_release(struct metrics **metrics);

/* Counts a request that has its status. */
void metrics_count(struct metrics *metrics, const struct request *request);

/* GET /v1/health: the process is alive. */
int handle_health(struct request *request, struct error *error);

/* GET /v1/ready: it has also caught up with the store. */
int handle_ready(struct request *request, struct error *error);

/* GET /v1/metrics, in Prometheus's text format. */
int handle_metrics(struct request *request, struct error *error);
