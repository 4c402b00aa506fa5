/* The status line: the ceiling's release, the model, and cost against budget. */
#pragma once

#include "agentd/protocol/start_request.h"
#include "agentd/ui/lines/feed_event.h"

struct status {
    /* What a session that started now would get. */
    char *org; /* NULL if the machine is not enrolled. */
    int64_t release;
    bool has_ceiling_file;
    bool is_blocked; /* No session can start, so nothing is known of the ceiling. */
    char *default_model;
    double default_budget;
    struct error problem; /* Why a task would fail to start, if it would. */

    /* From the events of the conversation's latest session. */
    char *model;
    double budget;
    double cost; /* Negative if the model has no price. */
    double earlier_cost;
    char currency[8];
};

/* Looks at the host, the policy and the provider as a session of this request would. */
void status_refresh(struct status *status, const char *root, const struct start_request *request);

void status_take_event(struct status *status, const struct feed_event *event);

void status_take_idle(struct status *status, const cJSON *idle);

NEVER_NULL char *status_describe_cost(const struct status *status, bool brief);

/* Forgets the model and the costs, for a new conversation. */
void status_reset(struct status *status);

void status_draw(const struct status *status, int row, int width);

void status_finish(struct status *status);
