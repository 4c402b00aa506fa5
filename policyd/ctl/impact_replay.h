/* What draft ceilings would have done to the sessions that devices have sealed. */
#pragma once

#include "common/http/api.h"
#include "policyd/ctl/change_review.h"

#define IMPACT_PERIOD "14d"

/*
 * Replays the seals that arrived within `period`: the latest `most` of them, or with 0 all.
 * docs/releases.md lists the result's fields.
 */
int impact_replay_run(const struct api *api, const struct tuf_ceilings *draft, const char *period,
                      int64_t most, cJSON **impact, struct error *error);

/* Prints a summary, and at most `limit` entries of each list. */
void impact_replay_print(const cJSON *impact, int limit, change_review_printer *print);
