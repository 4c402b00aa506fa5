#include "policyd/http/dispatcher.h"

#include "common/base/clock.h"
#include "policyd/http/router.h"
#include "policyd/http/throttle.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* The first serves held requests. Each of the others has a connection to the database. */
enum { WORKER_COUNT = 1 + 8 };

enum {
    /* Held requests are filed by when they are due, so that a tick looks only at those. */
    SLOT_MS = 100,
    SLOT_COUNT = 1024,

    WOKEN_AT_ONCE = 4096,
};

struct queue {
    struct job *first;
    struct job *last;
    size_t length;
};

struct lane {
    struct dispatcher *dispatcher;
    pthread_cond_t has_work;
    struct queue jobs;
    pthread_mutex_t resuming;
    size_t batch; /* How many a worker runs before it resumes any. */
};

struct dispatcher {
    pthread_t workers[WORKER_COUNT];
    size_t worker_count;

    pthread_mutex_t mutex;
    struct lane fresh;
    struct lane woken;
    struct queue held[SLOT_COUNT];
    int64_t tick; /* The last whose slot was looked at. */
    uint64_t wakings;
    bool stopping;
};

static void push(struct queue *queue, struct job *job)
{
    job->next = NULL;
    if (queue->first == NULL) {
        queue->first = job;
    } else {
        queue->last->next = job;
    }
    queue->last = job;
    queue->length++;
}

static struct job *pop(struct queue *queue)
{
    struct job *job = queue->first;
    if (job != NULL) {
        queue->first = job->next;
        queue->length--;
    }
    return job;
}

static void enter(struct lane *lane, struct job *job)
{
    push(&lane->jobs, job);
    pthread_cond_signal(&lane->has_work);
}

enum { DELAY_MS = 1000 };

/*
 * Past the limit, turns a 401 into a 429 and returns true: the answer is then to be held back until
 * `hold_until_ms`. Credentials are always checked first, so nobody can lock out a shared address.
 */
static bool auth_throttle_delay(struct request *request)
{
    if (request->status != 401 ||
        throttle_admit(request->server->throttle, "unauthenticated", request->peer)) {
        return false;
    }
    AUTO_FREE char *message = xasprintf("too many failed requests from this address. This one: %s",
                                        json_string_or(request->answer, "error", "refused"));
    json_set_string(request->answer, "error", message);
    request->status = 429;
    request->hold_until_ms = clock_monotonic_ms() + DELAY_MS;
    return true;
}

/* One that has its status was only held to slow its caller down. */
static bool holds(struct request *request)
{
    return request->status == 0 && (router_run(request) || auth_throttle_delay(request));
}

/* Called with the mutex held. `wakings` is their count from before the job ran. */
static void hold(struct dispatcher *dispatcher, struct job *job, uint64_t wakings)
{
    job->request.was_held = true;
    if (dispatcher->stopping) {
        job->request.status = job->request.status != 0 ? job->request.status : 204;
        pthread_mutex_unlock(&dispatcher->mutex);
        job->resume(job);
        pthread_mutex_lock(&dispatcher->mutex);
    } else if (wakings != dispatcher->wakings) {
        enter(&dispatcher->woken, job);
    } else {
        int64_t tick = job->request.hold_until_ms / SLOT_MS;
        push(&dispatcher->held[(tick > dispatcher->tick ? tick : dispatcher->tick) % SLOT_COUNT],
             job);
    }
}

/* Called with the mutex held, which it lets go of meanwhile. */
static void run_batch(struct lane *lane)
{
    struct dispatcher *dispatcher = lane->dispatcher;
    uint64_t wakings = dispatcher->wakings;
    struct queue taken = {0};
    struct queue answered = {0};
    struct queue holding = {0};
    while (taken.length < lane->batch && lane->jobs.first != NULL) {
        push(&taken, pop(&lane->jobs));
    }
    pthread_mutex_unlock(&dispatcher->mutex);
    struct job *job = NULL;
    while ((job = pop(&taken)) != NULL) {
        push(holds(&job->request) ? &holding : &answered, job);
    }
    pthread_mutex_lock(&lane->resuming);
    while ((job = pop(&answered)) != NULL) {
        job->resume(job);
    }
    pthread_mutex_unlock(&lane->resuming);
    pthread_mutex_lock(&dispatcher->mutex);
    while ((job = pop(&holding)) != NULL) {
        hold(dispatcher, job, wakings);
    }
}

static void *work(void *context)
{
    struct lane *lane = context;
    struct dispatcher *dispatcher = lane->dispatcher;
    pthread_mutex_lock(&dispatcher->mutex);
    while (lane->jobs.first != NULL || !dispatcher->stopping) {
        if (lane->jobs.first != NULL) {
            run_batch(lane);
        } else {
            pthread_cond_wait(&lane->has_work, &dispatcher->mutex);
        }
    }
    pthread_mutex_unlock(&dispatcher->mutex);
    return NULL;
}

int dispatcher_start(struct dispatcher **dispatcher, struct error *error)
{
    struct dispatcher *started = xmalloc(sizeof(*started));
    pthread_mutex_init(&started->mutex, NULL);
    started->fresh = (struct lane){.dispatcher = started, .has_work = PTHREAD_COND_INITIALIZER};
    started->woken = (struct lane){.dispatcher = started, .has_work = PTHREAD_COND_INITIALIZER};
    pthread_mutex_init(&started->fresh.resuming, NULL);
    pthread_mutex_init(&started->woken.resuming, NULL);
    started->fresh.batch = 1;
    started->woken.batch = WOKEN_AT_ONCE;
    started->tick = clock_monotonic_ms() / SLOT_MS;
    for (; started->worker_count < WORKER_COUNT; started->worker_count++) {
        struct lane *lane = started->worker_count == 0 ? &started->woken : &started->fresh;
        int number = pthread_create(&started->workers[started->worker_count], NULL, work, lane);
        if (number != 0) {
            dispatcher_release(&started);
            errno = number;
            return error_errno(error, "cannot start a thread");
        }
    }
    *dispatcher = started;
    return 0;
}

bool dispatcher_submit(struct dispatcher *dispatcher, struct job *job)
{
    pthread_mutex_lock(&dispatcher->mutex);
    bool taken = !dispatcher->stopping;
    if (taken) {
        job->pause(job);
        enter(&dispatcher->fresh, job);
    }
    pthread_mutex_unlock(&dispatcher->mutex);
    return taken;
}

/* Called with the mutex held. */
static void wake_slot(struct dispatcher *dispatcher, struct queue *slot, int64_t time_ms)
{
    struct queue staying = {0};
    struct job *job = NULL;
    while ((job = pop(slot)) != NULL) {
        push(job->request.hold_until_ms <= time_ms ? &dispatcher->woken.jobs : &staying, job);
    }
    *slot = staying;
    if (dispatcher->woken.jobs.first != NULL) {
        pthread_cond_signal(&dispatcher->woken.has_work);
    }
}

/* Called with the mutex held. */
static void wake_every_slot(struct dispatcher *dispatcher)
{
    dispatcher->wakings++;
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        wake_slot(dispatcher, &dispatcher->held[slot], INT64_MAX);
    }
}

void dispatcher_wake_all(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->mutex);
    wake_every_slot(dispatcher);
    pthread_mutex_unlock(&dispatcher->mutex);
}

void dispatcher_wake_due(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->mutex);
    int64_t now_ms = clock_monotonic_ms();
    for (int64_t tick = dispatcher->tick; tick <= now_ms / SLOT_MS; tick++) {
        wake_slot(dispatcher, &dispatcher->held[tick % SLOT_COUNT], now_ms);
    }
    dispatcher->tick = now_ms / SLOT_MS;
    pthread_mutex_unlock(&dispatcher->mutex);
}

void dispatcher_await_batch(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->woken.resuming);
    pthread_mutex_unlock(&dispatcher->woken.resuming);
}

size_t dispatcher_held_count(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->mutex);
    size_t count = 0;
    for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
        count += dispatcher->held[slot].length;
    }
    pthread_mutex_unlock(&dispatcher->mutex);
    return count;
}

void dispatcher_stop(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->mutex);
    dispatcher->stopping = true;
    wake_every_slot(dispatcher);
    pthread_cond_broadcast(&dispatcher->woken.has_work);
    pthread_cond_broadcast(&dispatcher->fresh.has_work);
    pthread_mutex_unlock(&dispatcher->mutex);
    while (dispatcher->worker_count > 0) {
        pthread_join(dispatcher->workers[--dispatcher->worker_count], NULL);
    }
}

void dispatcher_release(struct dispatcher **dispatcher)
{
    struct dispatcher *ending = STEAL(*dispatcher);
    if (ending != NULL) {
        dispatcher_stop(ending);
        pthread_cond_destroy(&ending->woken.has_work);
        pthread_cond_destroy(&ending->fresh.has_work);
        pthread_mutex_destroy(&ending->woken.resuming);
        pthread_mutex_destroy(&ending->fresh.resuming);
        pthread_mutex_destroy(&ending->mutex);
        free(ending);
    }
}
