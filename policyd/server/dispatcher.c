#include "policyd/server/dispatcher.h"

#include "common/base/clock.h"
#include "policyd/server/routes.h"
#include "policyd/server/strangers.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

/* The first serves held requests. Each of the others has a connection to the database. */
enum { WORKER_COUNT = 1 + 8 };

struct queue {
    struct job *first;
    struct job *last;
    size_t length;
};

struct lane {
    struct dispatcher *dispatcher;
    pthread_cond_t has_work;
    struct queue jobs;
};

struct dispatcher {
    pthread_t workers[WORKER_COUNT];
    size_t worker_count;

    pthread_mutex_t mutex;
    struct lane fresh;
    struct lane woken;
    struct queue held;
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

/* Called with the mutex held, which it lets go of meanwhile. */
static void run_job(struct dispatcher *dispatcher, struct job *job)
{
    uint64_t wakings = dispatcher->wakings;
    pthread_mutex_unlock(&dispatcher->mutex);
    /* One that has its status was only held to slow its caller down. */
    bool holds =
        job->request.status == 0 && (routes_run(&job->request) || strangers_delay(&job->request));
    if (!holds) {
        job->resume(job);
    }
    pthread_mutex_lock(&dispatcher->mutex);
    if (!holds) {
        return;
    }
    job->request.was_held = true;
    if (dispatcher->stopping) {
        job->request.status = job->request.status != 0 ? job->request.status : 204;
        pthread_mutex_unlock(&dispatcher->mutex);
        job->resume(job);
        pthread_mutex_lock(&dispatcher->mutex);
    } else if (wakings != dispatcher->wakings) {
        enter(&dispatcher->woken, job);
    } else {
        push(&dispatcher->held, job);
    }
}

static void *work(void *context)
{
    struct lane *lane = context;
    struct dispatcher *dispatcher = lane->dispatcher;
    pthread_mutex_lock(&dispatcher->mutex);
    while (lane->jobs.first != NULL || !dispatcher->stopping) {
        struct job *job = pop(&lane->jobs);
        if (job != NULL) {
            run_job(dispatcher, job);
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
static void wake_until(struct dispatcher *dispatcher, int64_t time_ms)
{
    struct queue staying = {0};
    struct job *job = NULL;
    while ((job = pop(&dispatcher->held)) != NULL) {
        push(job->request.hold_until_ms <= time_ms ? &dispatcher->woken.jobs : &staying, job);
    }
    dispatcher->held = staying;
    if (dispatcher->woken.jobs.first != NULL) {
        pthread_cond_signal(&dispatcher->woken.has_work);
    }
}

void dispatcher_wake_all(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->mutex);
    dispatcher->wakings++;
    wake_until(dispatcher, INT64_MAX);
    pthread_mutex_unlock(&dispatcher->mutex);
}

void dispatcher_wake_due(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->mutex);
    wake_until(dispatcher, clock_monotonic_ms());
    pthread_mutex_unlock(&dispatcher->mutex);
}

size_t dispatcher_held_count(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->mutex);
    size_t count = dispatcher->held.length;
    pthread_mutex_unlock(&dispatcher->mutex);
    return count;
}

void dispatcher_stop(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->mutex);
    dispatcher->stopping = true;
    dispatcher->wakings++;
    wake_until(dispatcher, INT64_MAX);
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
        pthread_mutex_destroy(&ending->mutex);
        free(ending);
    }
}
