/* An apply in the log: "apply" says what is about to be done, and "apply.end" what was. */
#pragma once

#include "agentd/protocol/recorder_link.h"

/* Returns once the event is on the disk. */
int apply_log_intent(struct recorder_link *link, const cJSON *event, struct error *error);

int apply_log_end(struct recorder_link *link, const char *result, const char *reason,
                  struct error *error);

/* Records how land_apply failed. Returns -1. */
int apply_log_failure(struct recorder_link *link, const struct error *failure);
