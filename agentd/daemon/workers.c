#include "agentd/daemon/workers.h"

#include "agentd/host/launch.h"
#include "common/base/file.h"
#include "common/base/process.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum worker_state {
    WORKER_UNUSED,
    WORKER_BUSY,
    WORKER_ENDED, /* And not yet joined. */
};

struct worker {
    struct workers *workers;
    enum worker_state state;
    pthread_t thread;
    int channel;
    pid_t session; /* 0 if there is none. */
};

struct workers {
    worker_function *function;
    void *context;
    pthread_mutex_t lock; /* Guards what follows, but for each worker's channel. */
    pthread_cond_t one_ended;
    bool stopping;
    size_t busy;
    struct worker all[WORKERS_LIMIT];
};

struct workers *workers_create(worker_function *function, void *context)
{
    struct workers *workers = xmalloc(sizeof(*workers));
    workers->function = function;
    workers->context = context;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->one_ended, NULL);
    return workers;
}

static void *run_worker(void *argument)
{
    struct worker *worker = argument;
    struct workers *workers = worker->workers;
    workers->function(worker, &worker->channel, workers->context);
    fd_close(&worker->channel);

    /* The pid is forgotten before it is reaped, so that no signal can reach a stranger. */
    pid_t session = worker->session;
    if (session > 0) {
        siginfo_t ignored;
        TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)session, &ignored, WEXITED | WNOWAIT));
    }
    pthread_mutex_lock(&workers->lock);
    worker->session = 0;
    worker->state = WORKER_ENDED;
    workers->busy--;
    pthread_cond_signal(&workers->one_ended);
    pthread_mutex_unlock(&workers->lock);
    if (session > 0) {
        process_wait(session);
    }
    return NULL;
}

static void join_ended(struct workers *workers)
{
    for (size_t index = 0; index < WORKERS_LIMIT; index++) {
        if (workers->all[index].state == WORKER_ENDED) {
            pthread_join(workers->all[index].thread, NULL);
            workers->all[index].state = WORKER_UNUSED;
        }
    }
}

static int start_worker(struct workers *workers, int channel, struct error *error)
{
    join_ended(workers);
    if (workers->busy == WORKERS_LIMIT) {
        return error_set(error, "the agent is at its limit of %d sessions at once", WORKERS_LIMIT);
    }
    struct worker *worker = workers->all;
    while (worker->state != WORKER_UNUSED) {
        worker++;
    }
    *worker = (struct worker){.workers = workers, .channel = channel};
    errno = pthread_create(&worker->thread, NULL, run_worker, worker);
    if (errno != 0) {
        return error_errno(error, "the agent cannot start a thread");
    }
    worker->state = WORKER_BUSY;
    workers->busy++;
    return 0;
}

int workers_add(struct workers *workers, int channel, struct error *error)
{
    pthread_mutex_lock(&workers->lock);
    int result = start_worker(workers, channel, error);
    pthread_mutex_unlock(&workers->lock);
    return result;
}

int worker_launch_session(struct worker *worker, int client, struct error *error)
{
    pthread_mutex_lock(&worker->workers->lock);
    int link = worker->workers->stopping ? error_set(error, "the agent is stopping")
                                         : launch_session(client, &worker->session, error);
    pthread_mutex_unlock(&worker->workers->lock);
    return link;
}

static void signal_sessions(const struct workers *workers, int number)
{
    for (size_t index = 0; index < WORKERS_LIMIT; index++) {
        if (workers->all[index].session > 0) {
            kill(workers->all[index].session, number);
        }
    }
}

void workers_destroy(struct workers *workers, int grace_seconds)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += grace_seconds;

    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    signal_sessions(workers, SIGTERM);
    for (int timed_out = 0; workers->busy > 0 && !timed_out;) {
        timed_out =
            pthread_cond_clockwait(&workers->one_ended, &workers->lock, CLOCK_MONOTONIC, &deadline);
    }
    signal_sessions(workers, SIGKILL);
    while (workers->busy > 0) {
        pthread_cond_wait(&workers->one_ended, &workers->lock);
    }
    join_ended(workers);
    pthread_mutex_unlock(&workers->lock);

    pthread_cond_destroy(&workers->one_ended);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}
