#include "policyd/server/follower.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "policyd/server/catalogue.h"
#include "policyd/server/dispatcher.h"
#include "policyd/server/log.h"
#include "policyd/store/devices.h"
#include "policyd/store/rollups.h"
#include "policyd/store/status.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

/* Notices make it prompt, and this makes it certain. */
enum { RECHECK_MS = 5000 };

/* Between batches of a backlog of seals to count, so that other writers get their turns. */
enum { BACKLOG_PAUSE_MS = 100 };

struct follower {
    struct server *server;
    pthread_t thread;
    bool running;
    int stop_fd;

    pthread_mutex_t catching_up; /* Held while the store is read. Guards `progress`. */
    cJSON *progress;

    pthread_mutex_t remembering; /* Never held while the store is read. Guards `revised`. */
    void *revised;               /* A search tree of the rows of devices. */
};

static int compare_devices(const void *left, const void *right)
{
    return strcmp(json_string_or(left, "id", ""), json_string_or(right, "id", ""));
}

static void release_device(void *device)
{
    cJSON_Delete(device);
}

/* Takes `device`. */
static void remember(struct follower *follower, cJSON *device)
{
    pthread_mutex_lock(&follower->remembering);
    cJSON **slot = memory_required(tsearch(device, &follower->revised, compare_devices));
    if (*slot != device) {
        json_release(slot);
        *slot = device;
    }
    pthread_mutex_unlock(&follower->remembering);
}

void follower_refresh_device(struct follower *follower, cJSON **device)
{
    pthread_mutex_lock(&follower->remembering);
    cJSON *const *slot = tfind(*device, &follower->revised, compare_devices);
    if (slot != NULL && json_integer(*slot, "revision", 0) > json_integer(*device, "revision", 0)) {
        json_release(device);
        *device = json_copy(*slot);
    }
    pthread_mutex_unlock(&follower->remembering);
}

static int read_devices(struct follower *follower, int64_t revision, struct error *error)
{
    AUTO_JSON cJSON *devices = NULL;
    if (store_revised_devices(follower->server->database, revision, &devices, error) < 0) {
        return -1;
    }
    while (devices->child != NULL) {
        remember(follower, cJSON_DetachItemFromArray(devices, 0));
    }
    dispatcher_wake_all(follower->server->dispatcher);
    return 0;
}

/* Progress is read first, so a change that comes meanwhile is read again, and never missed. */
static int read_changes(struct follower *follower, struct error *error)
{
    const cJSON *before = follower->progress;
    AUTO_JSON cJSON *now = NULL;
    if (store_progress(follower->server->database, json_integer(before, "audited", 0), &now,
                       error) < 0) {
        return -1;
    }
    int64_t revision = json_integer(before, "revision", 0);
    if (before != NULL && json_integer(now, "revision", 0) > revision &&
        read_devices(follower, revision, error) < 0) {
        return -1;
    }
    bool restamped =
        !text_equal(json_string_or(now, "timestamp", ""), json_string_or(before, "timestamp", ""));
    if ((restamped || json_integer(now, "reload", 0) != 0) &&
        catalogue_reload(follower->server, error) < 0) {
        return -1;
    }
    json_release(&follower->progress);
    follower->progress = STEAL(now);
    return 0;
}

int follower_catch_up(struct follower *follower, struct error *error)
{
    pthread_mutex_lock(&follower->catching_up);
    int result = read_changes(follower, error);
    pthread_mutex_unlock(&follower->catching_up);
    return result;
}

static void *follow(void *context)
{
    struct follower *follower = context;
    struct database *database = follower->server->database;
    bool failing = false;
    int64_t backlog = 0;
    eventfd_t stop = 0;
    for (;;) {
        database_await_notice(database, follower->stop_fd,
                              backlog > 0 && !failing ? BACKLOG_PAUSE_MS : RECHECK_MS);
        if (eventfd_read(follower->stop_fd, &stop) == 0) {
            return NULL;
        }
        struct error error = {0};
        bool failed = follower_catch_up(follower, &error) < 0 ||
                      catalogue_keep_fresh(follower->server, &error) < 0 ||
                      store_roll_up(database, &error) < 0 ||
                      store_rollup_backlog(database, &backlog, &error) < 0;
        if (failed && !failing) {
            log_event(LEVEL_ERROR, "store.lost", NULL, "%s", error.message);
        } else if (failing && !failed) {
            log_event(LEVEL_INFO, "store.regained", NULL, "the database works again");
        }
        failing = failed;
    }
}

int follower_start(struct server *server, struct error *error)
{
    struct follower *follower = xmalloc(sizeof(*follower));
    server->follower = follower;
    follower->server = server;
    pthread_mutex_init(&follower->catching_up, NULL);
    pthread_mutex_init(&follower->remembering, NULL);
    follower->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (follower->stop_fd < 0) {
        return error_errno(error, "cannot make an event descriptor");
    }
    if (catalogue_keep_fresh(server, error) < 0 || follower_catch_up(follower, error) < 0) {
        return -1;
    }
    errno = pthread_create(&follower->thread, NULL, follow, follower);
    follower->running = errno == 0;
    return follower->running ? 0 : error_errno(error, "cannot start a thread");
}

void follower_release(struct follower **follower)
{
    struct follower *ending = STEAL(*follower);
    if (ending == NULL) {
        return;
    }
    if (ending->running) {
        eventfd_write(ending->stop_fd, 1);
        pthread_join(ending->thread, NULL);
    }
    fd_close(&ending->stop_fd);
    tdestroy(ending->revised, release_device);
    json_release(&ending->progress);
    pthread_mutex_destroy(&ending->remembering);
    pthread_mutex_destroy(&ending->catching_up);
    free(ending);
}
