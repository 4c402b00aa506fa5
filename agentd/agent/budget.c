#include "agentd/agent/budget.h"

#include <float.h>
#include <stdatomic.h>
#include <stddef.h>

void budget_init_slice(struct budget *budget, struct budget *parent)
{
    double half = (parent->limit - parent->spent) / 2;
    *budget = (struct budget){.parent = parent};
    if (parent->limit > 0) {
        budget->limit = half > 0 ? half : DBL_MIN;
    }
}

void budget_charge(struct budget *budget, double cost)
{
    for (; budget != NULL; budget = budget->parent) {
        double before = budget->spent;
        while (!atomic_compare_exchange_weak(&budget->spent, &before, before + cost)) {
        }
    }
}

bool budget_allows(const struct budget *budget, double cost)
{
    bool allowed = true;
    for (; budget != NULL; budget = budget->parent) {
        allowed = allowed && (budget->limit <= 0 || budget->spent + cost < budget->limit);
    }
    return allowed;
}

double budget_total(const struct budget *budget)
{
    while (budget->parent != NULL) {
        budget = budget->parent;
    }
    return budget->spent;
}
