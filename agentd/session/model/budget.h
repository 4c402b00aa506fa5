/*
 * What an agent may spend, built in or wrapped. The most that a request can cost is held before the
 * request is sent, and settled afterwards. Whatever a subagent spends, its ancestors have spent
 * too.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Set the first three before it is shared. Safe from several threads after that. */
struct budget {
    struct budget *parent;
    _Atomic double limit; /* 0 for none. */
    bool waits;           /* A request waits its turn, while only other holds stand in its way. */
    _Atomic double spent;
    double held; /* For requests that are under way, such as a review beside a turn. */
    size_t holds;
};

/* Starts a subagent's budget, with half of what its parent has left. */
void budget_init_slice(struct budget *budget, struct budget *parent);

/* Lowers the whole session's limit to this, unless it is 0 or higher. */
void budget_lower(struct budget *budget, double limit);

/*
 * Sets aside `most`, or else all that is left if that is at least `least`, and gives the amount.
 * Returns NULL, or the budget that has too little left, which may be an ancestor.
 */
const struct budget *budget_hold(struct budget *budget, double least, double most, double *held);

/* Gives back what was held, which may be 0, and spends `cost`. */
void budget_settle(struct budget *budget, double held, double cost);

/* What the whole session has spent. */
double budget_total(const struct budget *budget);
