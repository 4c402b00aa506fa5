/*
 * Runs handlers on threads of their own, so that a slow disk stalls no connection, and keeps held
 * requests, which cost memory but no thread. Those run again on a thread that never waits for the
 * store, so that a stuck database stalls none of them.
 */
#pragma once

#include "policyd/http/request.h"

struct job {
    struct request request;
    void (*pause)(struct job *job);  /* Called when the job is taken, before any thread sees it. */
    void (*resume)(struct job *job); /* Called once it has a status, or may send its body. It is not
                                        touched again. */
    struct job *next;
};

struct dispatcher;

int dispatcher_start(struct dispatcher **dispatcher, struct error *error);

/* False if the dispatcher is stopping, and did not take the job. */
bool dispatcher_submit(struct dispatcher *dispatcher, struct job *job);

/* Runs every held request again. One that is about to be held is not missed. */
void dispatcher_wake_all(struct dispatcher *dispatcher);

/* Runs again those whose time has come. */
void dispatcher_wake_due(struct dispatcher *dispatcher);

/*
 * Held requests are resumed in batches, and this returns once none is under way. A thread that
 * waits here first then sends its share in one turn of its loop, instead of one turn for each.
 */
void dispatcher_await_batch(struct dispatcher *dispatcher);

size_t dispatcher_held_count(struct dispatcher *dispatcher);

/* Answers every job that it has, held ones at once, and takes no more. */
void dispatcher_stop(struct dispatcher *dispatcher);

/* Stops and frees `*dispatcher`, and sets it to NULL. */
void dispatcher_release(struct dispatcher **dispatcher);
