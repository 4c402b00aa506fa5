/* One GET on an agent's behalf, with every host on the way decided. */
#pragma once

#include "agentd/session/gate/oversight.h"

enum {
    FETCH_LIMIT = 2 << 20,
    FETCH_TIMEOUT_MS = 30000, /* For each request. */
    FETCH_MOST_REDIRECTS = 5,
};

struct fetched {
    char *url; /* After any redirects. */
    long status;
    struct buffer body;
    bool is_cut;
};

#define AUTO_FETCHED CLEANUP(fetched_finish)

/* `key` gives the tool, model and agent kind for each net.fetch.HOST. */
int fetch_url(const struct oversight *oversight, struct gate_request key, const char *url,
              struct fetched *fetched, struct error *error);

void fetched_finish(struct fetched *fetched);
