/* A budget that requests draw on at the same time. Safe from any thread. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

struct purse {
    _Atomic double budget; /* 0 for none. */
    pthread_mutex_t lock;  /* Over the rest. */
    pthread_cond_t settled;
    double spent;
    double reserved;
    size_t reservations;
};

void purse_init(struct purse *purse, double budget);

/* Takes a later ceiling's budget, if that is one and is smaller. */
void purse_lower(struct purse *purse, double budget);

/* Counts what a request cost that had no budget to draw on, for one that comes later. */
void purse_charge(struct purse *purse, double cost);

/*
 * Sets `amount` aside, waiting while only other reservations stand in the way. False, with what is
 * unspent in `*left`, if it can never fit.
 */
bool purse_reserve(struct purse *purse, double amount, double *left);

/* Turns a reservation into what was really spent. */
void purse_settle(struct purse *purse, double reserved, double cost);
