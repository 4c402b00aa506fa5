#include "agentd/session/model/shared_budget.h"

void shared_budget_init(struct shared_budget *shared, double budget)
{
    *shared = (struct shared_budget){
        .budget = budget,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .settled = PTHREAD_COND_INITIALIZER,
    };
}

void shared_budget_lower(struct shared_budget *shared, double budget)
{
    pthread_mutex_lock(&shared->lock);
    if (budget > 0 && (shared->budget == 0 || budget < shared->budget)) {
        shared->budget = budget;
    }
    pthread_mutex_unlock(&shared->lock);
}

void shared_budget_charge(struct shared_budget *shared, double cost)
{
    pthread_mutex_lock(&shared->lock);
    shared->spent += cost;
    pthread_mutex_unlock(&shared->lock);
}

bool shared_budget_reserve(struct shared_budget *shared, double amount, double *left)
{
    pthread_mutex_lock(&shared->lock);
    bool fits = false;
    while ((fits = shared->spent + amount <= shared->budget) &&
           shared->spent + shared->reserved + amount > shared->budget) {
        pthread_cond_wait(&shared->settled, &shared->lock);
    }
    if (fits) {
        shared->reserved += amount;
        shared->reservations++;
    }
    *left = shared->spent < shared->budget ? shared->budget - shared->spent : 0;
    pthread_mutex_unlock(&shared->lock);
    return fits;
}

void shared_budget_settle(struct shared_budget *shared, double reserved, double cost)
{
    pthread_mutex_lock(&shared->lock);
    shared->spent += cost;
    /* A rounding error left here would keep a request waiting for nobody. */
    shared->reserved = --shared->reservations > 0 ? shared->reserved - reserved : 0;
    pthread_cond_broadcast(&shared->settled);
    pthread_mutex_unlock(&shared->lock);
}
