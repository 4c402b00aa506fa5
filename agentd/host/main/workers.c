#include "agentd/host/main/workers.h"

#include "agentd/monitor/monitor.h"
#include "common/base/channel.h"
#include "common/base/file.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { MONITOR_MESSAGE_LIMIT = 4096 };

enum worker_state {
    WORKER_UNUSED,
    WORKER_BUSY,
    WORKER_ENDED, /* And not yet joined. */
};

struct worker {
    struct workers *workers;
    enum worker_state state;
    pthread_t thread;
    struct connection connection;
    int link; /* To its session process, or -1. */
};

struct workers {
    worker_function *function;
    void *context;
    pthread_mutex_t lock; /* Guards what follows, but for each worker's channel. */
    pthread_cond_t one_ended;
    bool stopping;
    size_t busy;
    struct worker all[HOST_MOST_CONNECTIONS];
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
    workers->function(worker, &worker->connection, workers->context);
    fd_close(&worker->connection.channel);
    if (worker->link >= 0) {
        shutdown(worker->link, SHUT_RDWR);
        /* The monitor closes this when the session process has ended. */
        TEMP_FAILURE_RETRY(recv(worker->connection.control, &(char){0}, 1, 0));
    }
    pthread_mutex_lock(&workers->lock);
    fd_close(&worker->link);
    fd_close(&worker->connection.control);
    worker->state = WORKER_ENDED;
    workers->busy--;
    pthread_cond_signal(&workers->one_ended);
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static void join_ended(struct workers *workers)
{
    for (size_t index = 0; index < HOST_MOST_CONNECTIONS; index++) {
        if (workers->all[index].state == WORKER_ENDED) {
            pthread_join(workers->all[index].thread, NULL);
            workers->all[index].state = WORKER_UNUSED;
        }
    }
}

static int count_busy(const struct workers *workers, unsigned uid)
{
    int count = 0;
    for (size_t index = 0; index < HOST_MOST_CONNECTIONS; index++) {
        const struct worker *worker = &workers->all[index];
        count += worker->state == WORKER_BUSY && worker->connection.uid == uid;
    }
    return count;
}

static int start_worker(struct workers *workers, struct connection connection, struct error *error)
{
    join_ended(workers);
    /* A worker outlasts its place in the monitor if it was sent a descriptor that is slow to close.
     */
    if (connection.uid != geteuid() && count_busy(workers, connection.uid) >= MONITOR_USER_LIMIT) {
        return error_set(error, "you are at the limit of %d sessions at once", MONITOR_USER_LIMIT);
    }
    if (workers->busy == HOST_MOST_CONNECTIONS) {
        return error_set(error, "chock-agentd is at its limit of %d sessions at once",
                         HOST_MOST_CONNECTIONS);
    }
    struct worker *worker = workers->all;
    while (worker->state != WORKER_UNUSED) {
        worker++;
    }
    *worker = (struct worker){.workers = workers, .connection = connection, .link = -1};
    errno = pthread_create(&worker->thread, NULL, run_worker, worker);
    if (errno != 0) {
        return error_errno(error, "chock-agentd cannot start a thread");
    }
    worker->state = WORKER_BUSY;
    workers->busy++;
    return 0;
}

int workers_add(struct workers *workers, struct connection connection, struct error *error)
{
    pthread_mutex_lock(&workers->lock);
    int result = start_worker(workers, connection, error);
    pthread_mutex_unlock(&workers->lock);
    return result;
}

static void order(const struct worker *worker, enum monitor_order what)
{
    send(worker->connection.control, &(char){(char)what}, 1, MSG_NOSIGNAL);
}

static int launch(struct worker *worker, struct error *error)
{
    AUTO_MESSAGE struct message started = {0};
    order(worker, MONITOR_START);
    if (channel_expect(worker->connection.control, MONITOR_STARTED, MONITOR_MESSAGE_LIMIT, &started,
                       error) < 0) {
        return -1;
    }
    return started.fd_count == 1 ? fd_steal(&started.fds[0])
                                 : error_set(error, "the monitor sent no link");
}

int worker_launch_session(struct worker *worker, struct error *error)
{
    pthread_mutex_lock(&worker->workers->lock);
    worker->link = worker->workers->stopping ? error_set(error, "chock-agentd is stopping")
                                             : launch(worker, error);
    pthread_mutex_unlock(&worker->workers->lock);
    return worker->link;
}

void worker_kill_session(struct worker *worker)
{
    order(worker, MONITOR_KILL);
    /* If the monitor is gone, this alone ends the session and lets its recorder seal. */
    shutdown(worker->link, SHUT_RDWR);
}

static void terminate_session(struct worker *worker)
{
    order(worker, MONITOR_TERMINATE);
}

static void each_session(struct workers *workers, void (*act)(struct worker *worker))
{
    for (size_t index = 0; index < HOST_MOST_CONNECTIONS; index++) {
        if (workers->all[index].state == WORKER_BUSY && workers->all[index].link >= 0) {
            act(&workers->all[index]);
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
    each_session(workers, terminate_session);
    for (int timed_out = 0; workers->busy > 0 && !timed_out;) {
        timed_out =
            pthread_cond_clockwait(&workers->one_ended, &workers->lock, CLOCK_MONOTONIC, &deadline);
    }
    each_session(workers, worker_kill_session);
    while (workers->busy > 0) {
        pthread_cond_wait(&workers->one_ended, &workers->lock);
    }
    join_ended(workers);
    pthread_mutex_unlock(&workers->lock);

    pthread_cond_destroy(&workers->one_ended);
    pthread_mutex_destroy(&workers->lock);
    free(workers);
}
