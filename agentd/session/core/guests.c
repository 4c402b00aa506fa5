#include "agentd/session/core/guests.h"

#include "common/base/file.h"

#include <sys/eventfd.h>

static void send_away(void *context)
{
    struct guests *guests = context;
    pthread_mutex_lock(&guests->lock);
    guests->are_welcome = false;
    eventfd_write(guests->closing, 1);
    while (guests->count > 0) {
        pthread_cond_wait(&guests->left, &guests->lock);
    }
    fd_close(&guests->closing);
    strings_finish(&guests->confinement.environment);
    pthread_mutex_unlock(&guests->lock);
}

void guests_welcome(struct guests *guests, const struct session_confinement *confinement)
{
    pthread_mutex_lock(&guests->lock);
    guests->confinement = *confinement;
    guests->confinement.environment = (struct strings){0};
    strings_add_vector(&guests->confinement.environment, strings_vector(&confinement->environment));
    guests->closing = eventfd(0, EFD_CLOEXEC);
    guests->are_welcome = guests->closing >= 0;
    pthread_mutex_unlock(&guests->lock);
    sandbox_before_release(confinement->sandbox, send_away, guests);
}

bool guests_enter(struct guests *guests)
{
    pthread_mutex_lock(&guests->lock);
    bool is_welcome = guests->are_welcome;
    guests->count += is_welcome ? 1 : 0;
    pthread_mutex_unlock(&guests->lock);
    return is_welcome;
}

void guests_leave(struct guests *guests)
{
    pthread_mutex_lock(&guests->lock);
    guests->count--;
    pthread_cond_broadcast(&guests->left);
    pthread_mutex_unlock(&guests->lock);
}
