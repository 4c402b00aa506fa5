/* What an agent may spend. Whatever a subagent spends, its ancestors have spent too. */
#pragma once

#include <stdbool.h>

/* Set the first two before it is shared. Safe from several threads after that. */
struct budget {
    struct budget *parent;
    double limit; /* 0 for none. */
    _Atomic double spent;
};

/* Starts a subagent's budget, with half of what its parent has left. */
void budget_init_slice(struct budget *budget, struct budget *parent);

void budget_charge(struct budget *budget, double cost);

/* Whether this budget and all above it still have more than `cost` left. */
bool budget_allows(const struct budget *budget, double cost);

/* What the whole session has spent. */
double budget_total(const struct budget *budget);
