#include "agentd/host/fleet/log_uploader.h"

#include "agentd/host/fleet/log_delivery.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* A log is often ready a moment before its seal has reached the server. */
enum { QUIET_RETRIES = 4 };

/* How one destination has fared since the host started. */
struct route {
    char name[SHA256_HEX_SIZE];
    unsigned failures;
    int64_t retry_ms;
    struct strings hopeless; /* Entries that are left alone until the next start. */
    struct error last_hopeless;
    struct error problem; /* As last reported. */
};

struct lane {
    struct carrier carrier;
    bool serves_sinks;
    struct route *routes;
    size_t route_count;
};

struct log_uploader {
    struct fleet *fleet;
    atomic_bool stopping;
    struct lane lanes[2];
};

int log_uploader_queue(struct fleet *fleet, const char *envelope, size_t length,
                       struct error *error)
{
    pthread_mutex_lock(&fleet->mutex);
    int result =
        outbox_add(fleet->directory, device_state_settings(&fleet->state), envelope, length, error);
    pthread_cond_broadcast(&fleet->changed);
    pthread_mutex_unlock(&fleet->mutex);
    return result;
}

static struct route *find_route(struct lane *lane, const char *name)
{
    for (size_t index = 0; index < lane->route_count; index++) {
        if (text_equal(lane->routes[index].name, name)) {
            return &lane->routes[index];
        }
    }
    struct route *route = ARRAY_PUSH(lane->routes, lane->route_count);
    text_copy(route->name, sizeof(route->name), name);
    outbox_set_problem(lane->carrier.fleet->directory, name, NULL);
    return route;
}

static void report(struct lane *lane, struct route *route, const struct destination *destination,
                   const struct error *problem)
{
    struct fleet *fleet = lane->carrier.fleet;
    if (*lane->carrier.cancelled || text_equal(problem->message, route->problem.message)) {
        return;
    }
    const char *path = destination->sink.path;
    AUTO_FREE char *what = xasprintf("sending logs to %s", path != NULL ? path : "the server");
    fleet_set_problem(fleet, &route->problem, what, error_is_set(problem) ? problem : NULL);
    outbox_set_problem(fleet->directory, route->name,
                       error_is_set(problem) ? problem->message : NULL);
}

/* Lets go of the mutex meanwhile. */
static enum log_delivery carry(struct lane *lane, const struct destination *destination,
                               const char *entry, struct error *error)
{
    struct fleet *fleet = lane->carrier.fleet;
    pthread_mutex_unlock(&fleet->mutex);
    enum log_delivery outcome = deliver_log(&lane->carrier, destination, entry, error);
    pthread_mutex_lock(&fleet->mutex);
    if (outcome == LOG_DELIVERY_DONE && unlink(entry) < 0 && errno != ENOENT) {
        error_errno(error, "cannot take a log off the queue");
        return LOG_DELIVERY_HOPELESS;
    }
    return outcome;
}

static bool is_named(const struct fleet *fleet, const struct destination *destination)
{
    AUTO_DESTINATIONS struct destinations named = {0};
    destinations_of(device_state_settings(&fleet->state), &named);
    for (size_t index = 0; index < named.count; index++) {
        if (text_equal(named.items[index].name, destination->name)) {
            return true;
        }
    }
    return false;
}

/* One pass over a destination's queue. Returns whether it let go of the mutex. */
static bool serve_route(struct lane *lane, struct route *route,
                        const struct destination *destination)
{
    struct fleet *fleet = lane->carrier.fleet;
    AUTO_STRINGS struct strings entries = {0};
    struct error setback = {0};
    bool available = outbox_list(fleet->directory, route->name, &entries, &setback) == 0;
    bool tried = false;
    bool any_hopeless = false;
    for (size_t index = 0; available && index < entries.count && !*lane->carrier.cancelled &&
                           is_named(fleet, destination);
         index++) {
        const char *entry = entries.items[index];
        if (strings_contain(&route->hopeless, entry)) {
            any_hopeless = true;
            continue;
        }
        struct error error = {0};
        enum log_delivery outcome = carry(lane, destination, entry, &error);
        tried = true;
        available = outcome != LOG_DELIVERY_UNAVAILABLE;
        if (outcome == LOG_DELIVERY_HOPELESS) {
            error_advise(&error, "To give it up, remove %s", entry);
            route->last_hopeless = error;
            strings_add(&route->hopeless, entry);
            any_hopeless = true;
        } else if (outcome != LOG_DELIVERY_DONE) {
            setback = error;
        }
    }
    route->failures = error_is_set(&setback) ? route->failures + 1 : 0;
    route->retry_ms = route->failures != 0 ? fleet_retry_time(route->failures) : 0;
    if (!available || route->failures > QUIET_RETRIES) {
        report(lane, route, destination, &setback);
    } else {
        report(lane, route, destination, any_hopeless ? &route->last_hopeless : &(struct error){0});
    }
    return tried;
}

/* Returns whether to look again at once. If not, it gives when to, or 0 for on the next change. */
static bool serve_lane(struct lane *lane, int64_t *deadline_ms)
{
    struct fleet *fleet = lane->carrier.fleet;
    const struct policy_settings *settings = device_state_settings(&fleet->state);
    struct error error = {0};
    if (settings != NULL && outbox_decide(fleet->directory, settings, &error) < 0 &&
        lane->serves_sinks) {
        fleet_report(fleet, "%s", error.message);
    }
    AUTO_DESTINATIONS struct destinations destinations = {0};
    destinations_of(settings, &destinations);
    bool again = false;
    for (size_t index = 0; index < destinations.count; index++) {
        const struct destination *destination = &destinations.items[index];
        if ((destination->sink.path != NULL) != lane->serves_sinks) {
            continue;
        }
        struct route *route = find_route(lane, destination->name);
        if (route->retry_ms <= clock_monotonic_ms()) {
            again |= serve_route(lane, route, destination);
        }
        if (route->retry_ms != 0 && (*deadline_ms == 0 || route->retry_ms < *deadline_ms)) {
            *deadline_ms = route->retry_ms;
        }
    }
    return again;
}

/* It waits only after a pass that held the mutex throughout, and so misses no change. */
static void *run_lane(void *context)
{
    struct lane *lane = context;
    struct fleet *fleet = lane->carrier.fleet;
    pthread_mutex_lock(&fleet->mutex);
    while (!*lane->carrier.cancelled) {
        int64_t deadline_ms = 0;
        if (!serve_lane(lane, &deadline_ms)) {
            fleet_wait(fleet, deadline_ms);
        }
    }
    pthread_mutex_unlock(&fleet->mutex);
    return NULL;
}

int log_uploader_start(struct fleet *fleet, int sinks, struct log_uploader **uploader,
                       struct error *error)
{
    AUTO_LOG_UPLOADER struct log_uploader *started = xmalloc(sizeof(*started));
    started->fleet = fleet;
    for (size_t index = 0; index < ARRAY_LENGTH(started->lanes); index++) {
        struct lane *lane = &started->lanes[index];
        struct fleet_worker *worker = &lane->carrier.worker;
        lane->carrier.fleet = fleet;
        lane->carrier.sinks = sinks;
        lane->carrier.cancelled = &started->stopping;
        lane->serves_sinks = index > 0;
        worker->client = lane->serves_sinks ? NULL : http_client_create();
        if (thread_start(&worker->thread, run_lane, lane, error) < 0) {
            return -1;
        }
    }
    *uploader = STEAL(started);
    return 0;
}

static void finish_lane(struct lane *lane)
{
    struct fleet_worker *worker = &lane->carrier.worker;
    if (worker->client != NULL) {
        http_client_cancel(worker->client);
    } else if (worker->thread.running) {
        shutdown(lane->carrier.sinks, SHUT_RDWR);
    }
    thread_stop(&worker->thread);
    http_client_release(&worker->client);
    for (size_t index = 0; index < lane->route_count; index++) {
        strings_finish(&lane->routes[index].hopeless);
    }
    free(lane->routes);
}

void log_uploader_release(struct log_uploader **uploader)
{
    struct log_uploader *ending = STEAL(*uploader);
    if (ending == NULL) {
        return;
    }
    pthread_mutex_lock(&ending->fleet->mutex);
    ending->stopping = true;
    pthread_cond_broadcast(&ending->fleet->changed);
    pthread_mutex_unlock(&ending->fleet->mutex);
    for (size_t index = 0; index < ARRAY_LENGTH(ending->lanes); index++) {
        finish_lane(&ending->lanes[index]);
    }
    free(ending);
}
