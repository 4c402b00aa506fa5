#include "policyd/http/deadlines.h"

#include "common/base/clock.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>

struct deadline {
    LIST_ENTRY(deadline) link;
    int socket;
    _Atomic int64_t due_ms; /* Before any patience is added. */
};

struct deadlines {
    int64_t idle_ms;
    uint64_t places;
    int64_t enforced_ms;

    pthread_mutex_t mutex;
    LIST_HEAD(, deadline) all;
    uint64_t count;
};

struct deadlines *deadlines_create(uint64_t idle_s, uint64_t places)
{
    struct deadlines *deadlines = xmalloc(sizeof(*deadlines));
    deadlines->idle_ms = (int64_t)idle_s * 1000;
    deadlines->places = places;
    pthread_mutex_init(&deadlines->mutex, NULL);
    return deadlines;
}

void deadlines_destroy(struct deadlines *deadlines)
{
    pthread_mutex_destroy(&deadlines->mutex);
    free(deadlines);
}

struct deadline *deadlines_add(struct deadlines *deadlines, int socket)
{
    struct deadline *deadline = xmalloc(sizeof(*deadline));
    deadline->socket = socket;
    deadline_start(deadline, 0);
    pthread_mutex_lock(&deadlines->mutex);
    LIST_INSERT_HEAD(&deadlines->all, deadline, link);
    deadlines->count++;
    pthread_mutex_unlock(&deadlines->mutex);
    return deadline;
}

void deadlines_remove(struct deadlines *deadlines, struct deadline *deadline)
{
    pthread_mutex_lock(&deadlines->mutex);
    LIST_REMOVE(deadline, link);
    deadlines->count--;
    pthread_mutex_unlock(&deadlines->mutex);
    free(deadline);
}

void deadline_start(struct deadline *deadline, uint64_t bytes)
{
    deadline->due_ms =
        clock_monotonic_ms() + (int64_t)(bytes / DEADLINES_SLOWEST_BYTES_PER_S) * 1000;
}

void deadline_stop(struct deadline *deadline)
{
    deadline->due_ms = INT64_MAX;
}

void deadlines_enforce(struct deadlines *deadlines)
{
    int64_t now_ms = clock_monotonic_ms();
    if (now_ms - deadlines->enforced_ms < 1000) {
        return;
    }
    deadlines->enforced_ms = now_ms;
    pthread_mutex_lock(&deadlines->mutex);
    bool crowded = deadlines->count * 8 >= deadlines->places * 7;
    int64_t patience_ms = crowded ? deadlines->idle_ms / 3 : deadlines->idle_ms * 2;
    for (struct deadline *each = LIST_FIRST(&deadlines->all); each != NULL;
         each = LIST_NEXT(each, link)) {
        if (each->due_ms < now_ms - patience_ms) {
            shutdown(each->socket, SHUT_RDWR);
        }
    }
    pthread_mutex_unlock(&deadlines->mutex);
}
