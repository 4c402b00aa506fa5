#include "agentd/gateway/purse.h"

void purse_init(struct purse *purse, double budget)
{
    *purse = (struct purse){
        .budget = budget,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .settled = PTHREAD_COND_INITIALIZER,
    };
}

void purse_lower(struct purse *purse, double budget)
{
    pthread_mutex_lock(&purse->lock);
    if (budget > 0 && (purse->budget == 0 || budget < purse->budget)) {
        purse->budget = budget;
    }
    pthread_mutex_unlock(&purse->lock);
}

void purse_charge(struct purse *purse, double cost)
{
    pthread_mutex_lock(&purse->lock);
    purse->spent += cost;
    pthread_mutex_unlock(&purse->lock);
}

bool purse_reserve(struct purse *purse, double amount, double *left)
{
    pthread_mutex_lock(&purse->lock);
    bool fits = false;
    while ((fits = purse->spent + amount <= purse->budget) &&
           purse->spent + purse->reserved + amount > purse->budget) {
        pthread_cond_wait(&purse->settled, &purse->lock);
    }
    if (fits) {
        purse->reserved += amount;
        purse->reservations++;
    }
    *left = purse->spent < purse->budget ? purse->budget - purse->spent : 0;
    pthread_mutex_unlock(&purse->lock);
    return fits;
}

void purse_settle(struct purse *purse, double reserved, double cost)
{
    pthread_mutex_lock(&purse->lock);
    purse->spent += cost;
    /* A rounding error left here would keep a request waiting for nobody. */
    purse->reserved = --purse->reservations > 0 ? purse->reserved - reserved : 0;
    pthread_cond_broadcast(&purse->settled);
    pthread_mutex_unlock(&purse->lock);
}
