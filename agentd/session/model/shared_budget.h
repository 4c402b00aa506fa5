/* A budget that requests draw on at the same time. Safe from any thread. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

struct shared_budget {
    _Atomic double budget; /* 0 for none. */
    pthread_mutex_t lock;  /* Over the rest. */
    pthread_cond_t settled;
    double spent;
    double reserved;
    size_t reservations;
};

void shared_budget_init(struct shared_budget *shared, double budget);

/* Takes a later ceiling's budget, if that is one and is smaller. */
void shared_budget_lower(struct shared_budget *shared, double budget);

/* Counts what a request cost that had no budget to draw on, for one that comes later. */
void shared_budget_charge(struct shared_budget *shared, double cost);

/*
 * Sets `amount` aside, waiting while only other reservations stand in the way. False, with what is
 * unspent in `*left`, if it can never fit.
 */
bool shared_budget_reserve(struct shared_budget *shared, double amount, double *left);

/* Turns a reservation into what was really spent. */
void shared_budget_settle(struct shared_budget *shared, double reserved, double cost);
