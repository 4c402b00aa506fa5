#include "policyd/releases/cache_sync.h"

#include "common/base/text.h"
#include "policyd/http/diagnostics.h"
#include "policyd/http/dispatcher.h"
#include "policyd/releases/repository_cache.h"
#include "policyd/store/daily_totals.h"
#include "policyd/store/devices.h"
#include "policyd/store/fleet_status.h"

#include <poll.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* Notices make it prompt, and this makes it certain. */
enum { RECHECK_MS = 5000 };

/* Between batches of a backlog of seals to count, so that other writers get their turns. */
enum { BACKLOG_PAUSE_MS = 100 };

struct cache_sync {
    struct server *server;
    struct thread thread;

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
static void remember(struct cache_sync *cache_sync, cJSON *device)
{
    pthread_mutex_lock(&cache_sync->remembering);
    cJSON **slot = memory_required(tsearch(device, &cache_sync->revised, compare_devices));
    if (*slot != device) {
        json_release(slot);
        *slot = device;
    }
    pthread_mutex_unlock(&cache_sync->remembering);
}

void cache_sync_refresh_device(struct cache_sync *cache_sync, cJSON **device)
{
    pthread_mutex_lock(&cache_sync->remembering);
    cJSON *const *slot = tfind(*device, &cache_sync->revised, compare_devices);
    if (slot != NULL && json_integer(*slot, "revision", 0) > json_integer(*device, "revision", 0)) {
        json_release(device);
        *device = json_copy(*slot);
    }
    pthread_mutex_unlock(&cache_sync->remembering);
}

static int read_devices(struct cache_sync *cache_sync, int64_t revision, struct error *error)
{
    AUTO_JSON cJSON *devices = NULL;
    if (store_revised_devices(cache_sync->server->database, revision, &devices, error) < 0) {
        return -1;
    }
    while (devices->child != NULL) {
        remember(cache_sync, cJSON_DetachItemFromArray(devices, 0));
    }
    dispatcher_wake_all(cache_sync->server->dispatcher);
    return 0;
}

/* Progress is read first, so a change that comes meanwhile is read again, and never missed. */
static int read_changes(struct cache_sync *cache_sync, struct error *error)
{
    const cJSON *before = cache_sync->progress;
    AUTO_JSON cJSON *now = NULL;
    if (store_progress(cache_sync->server->database, json_integer(before, "audited", 0), &now,
                       error) < 0) {
        return -1;
    }
    int64_t revision = json_integer(before, "revision", 0);
    if (before != NULL && json_integer(now, "revision", 0) > revision &&
        read_devices(cache_sync, revision, error) < 0) {
        return -1;
    }
    bool restamped =
        !text_equal(json_string_or(now, "timestamp", ""), json_string_or(before, "timestamp", ""));
    if ((restamped || json_integer(now, "reload", 0) != 0) &&
        repository_cache_reload(cache_sync->server, error) < 0) {
        return -1;
    }
    json_release(&cache_sync->progress);
    cache_sync->progress = STEAL(now);
    return 0;
}

int cache_sync_catch_up(struct server *server, struct error *error)
{
    struct cache_sync *cache_sync = server->cache_sync;
    pthread_mutex_lock(&cache_sync->catching_up);
    int result = read_changes(cache_sync, error);
    pthread_mutex_unlock(&cache_sync->catching_up);
    return result;
}

static void *follow(void *context)
{
    struct cache_sync *cache_sync = context;
    struct database *database = cache_sync->server->database;
    bool failing = false;
    int64_t backlog = 0;
    for (;;) {
        database_await_notice(database, cache_sync->thread.stop,
                              backlog > 0 && !failing ? BACKLOG_PAUSE_MS : RECHECK_MS);
        if (poll(&(struct pollfd){.fd = cache_sync->thread.stop, .events = POLLIN}, 1, 0) > 0) {
            return NULL;
        }
        struct error error = {0};
        bool failed = cache_sync_catch_up(cache_sync->server, &error) < 0 ||
                      repository_cache_keep_fresh(cache_sync->server, &error) < 0 ||
                      store_roll_up(database, &error) < 0 ||
                      store_rollup_backlog(database, &backlog, &error) < 0;
        if (failed && !failing) {
            diagnostic(LEVEL_ERROR, "store.lost", NULL, "%s", error.message);
        } else if (failing && !failed) {
            diagnostic(LEVEL_INFO, "store.regained", NULL, "the database works again");
        }
        failing = failed;
    }
}

int cache_sync_start(struct server *server, struct error *error)
{
    struct cache_sync *cache_sync = xmalloc(sizeof(*cache_sync));
    server->cache_sync = cache_sync;
    cache_sync->server = server;
    pthread_mutex_init(&cache_sync->catching_up, NULL);
    pthread_mutex_init(&cache_sync->remembering, NULL);
    if (repository_cache_keep_fresh(server, error) < 0 || cache_sync_catch_up(server, error) < 0) {
        return -1;
    }
    return thread_start(&cache_sync->thread, follow, cache_sync, error);
}

void cache_sync_release(struct cache_sync **cache_sync)
{
    struct cache_sync *ending = STEAL(*cache_sync);
    if (ending == NULL) {
        return;
    }
    thread_stop(&ending->thread);
    tdestroy(ending->revised, release_device);
    json_release(&ending->progress);
    pthread_mutex_destroy(&ending->remembering);
    pthread_mutex_destroy(&ending->catching_up);
    free(ending);
}
