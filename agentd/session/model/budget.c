#include "agentd/session/model/budget.h"

#include <float.h>
#include <pthread.h>
#include <stddef.h>

/* Over every change, since each runs through a whole line of budgets. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t settled = PTHREAD_COND_INITIALIZER;

void budget_init_slice(struct budget *budget, struct budget *parent)
{
    double half = (parent->limit - parent->spent) / 2;
    *budget = (struct budget){.parent = parent};
    if (parent->limit > 0) {
        budget->limit = half > 0 ? half : DBL_MIN;
    }
}

void budget_lower(struct budget *budget, double limit)
{
    while (budget->parent != NULL) {
        budget = budget->parent;
    }
    pthread_mutex_lock(&lock);
    if (limit > 0 && (budget->limit <= 0 || limit < budget->limit)) {
        budget->limit = limit;
    }
    pthread_mutex_unlock(&lock);
}

const struct budget *budget_hold(struct budget *budget, double least, double most, double *held)
{
    const struct budget *short_of_it = NULL;
    pthread_mutex_lock(&lock);
    while (budget->waits && budget->holds > 0 && least <= budget->limit - budget->spent &&
           least > budget->limit - budget->spent - budget->held) {
        pthread_cond_wait(&settled, &lock);
    }
    for (const struct budget *each = budget; each != NULL; each = each->parent) {
        double left = each->limit > 0 ? each->limit - each->spent - each->held : most;
        most = left < most ? left : most;
        short_of_it = each->limit > 0 && left < least ? each : short_of_it;
    }
    for (; short_of_it == NULL && budget != NULL; budget = budget->parent) {
        budget->held += most;
        budget->holds += most > 0;
        *held = most;
    }
    pthread_mutex_unlock(&lock);
    return short_of_it;
}

void budget_settle(struct budget *budget, double held, double cost)
{
    pthread_mutex_lock(&lock);
    for (; budget != NULL; budget = budget->parent) {
        budget->holds -= held > 0;
        budget->held = budget->holds > 0 ? budget->held - held : 0; /* No rounding error stays. */
        budget->spent = budget->spent + cost;
    }
    pthread_cond_broadcast(&settled);
    pthread_mutex_unlock(&lock);
}

double budget_total(const struct budget *budget)
{
    while (budget->parent != NULL) {
        budget = budget->parent;
    }
    return budget->spent;
}
