#include "policyd/server/dispatcher.h"

#include "common/base/clock.h"
#include "policyd/server/routes.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum { WORKER_COUNT = 4 };

struct queue {
    struct job *first;
    struct job *last;
};

struct dispatcher {
    pthread_t workers[WORKER_COUNT];
    size_t worker_count;

    pthread_mutex_t mutex;
    pthread_cond_t has_work;
    struct queue ready;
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
}

static struct job *pop(struct queue *queue)
{
    struct job *job = queue->first;
    if (job != NULL) {
        queue->first = job->next;
    }
    return job;
}

/* Called with the mutex held, which it lets go of meanwhile. */
static void run_job(struct dispatcher *dispatcher, struct job *job)
{
    uint64_t wakings = dispatcher->wakings;
    bool stopping = dispatcher->stopping;
    pthread_mutex_unlock(&dispatcher->mutex);
    routes_run(&job->request);
    if (job->request.status == 0 && stopping) {
        job->request.status = 204;
    }
    bool holds = job->request.status == 0;
    if (!holds) {
        job->resume(job);
    }
    pthread_mutex_lock(&dispatcher->mutex);
    if (holds) {
        job->request.was_held = true;
        push(wakings == dispatcher->wakings ? &dispatcher->held : &dispatcher->ready, job);
    }
}

static void *work(void *context)
{
    struct dispatcher *dispatcher = context;
    pthread_mutex_lock(&dispatcher->mutex);
    while (dispatcher->ready.first != NULL || !dispatcher->stopping) {
        struct job *job = pop(&dispatcher->ready);
        if (job != NULL) {
            run_job(dispatcher, job);
        } else {
            pthread_cond_wait(&dispatcher->has_work, &dispatcher->mutex);
        }
    }
    pthread_mutex_unlock(&dispatcher->mutex);
    return NULL;
}

int dispatcher_start(struct dispatcher **dispatcher, struct error *error)
{
    struct dispatcher *started = xmalloc(sizeof(*started));
    pthread_mutex_init(&started->mutex, NULL);
    pthread_cond_init(&started->has_work, NULL);
    for (; started->worker_count < WORKER_COUNT; started->worker_count++) {
        int number = pthread_create(&started->workers[started->worker_count], NULL, work, started);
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
        push(&dispatcher->ready, job);
        pthread_cond_signal(&dispatcher->has_work);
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
        push(job->request.hold_until_ms <= time_ms ? &dispatcher->ready : &staying, job);
    }
    dispatcher->held = staying;
    if (dispatcher->ready.first != NULL || dispatcher->stopping) {
        pthread_cond_broadcast(&dispatcher->has_work);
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

void dispatcher_stop(struct dispatcher *dispatcher)
{
    pthread_mutex_lock(&dispatcher->mutex);
    dispatcher->stopping = true;
    dispatcher->wakings++;
    wake_until(dispatcher, INT64_MAX);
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
        pthread_cond_destroy(&ending->has_work);
        pthread_mutex_destroy(&ending->mutex);
        free(ending);
    }
}
