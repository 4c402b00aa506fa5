#include "agentd/host/fleet/fleet_internals.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/crypto/random.h"
#include "common/tuf/pins.h"

enum {
    FIRST_RETRY_MS = 250,
    LONGEST_RETRY_MS = 30000,
};

bool fleet_wait(struct fleet *fleet, int64_t deadline_ms)
{
    if (deadline_ms == 0) {
        pthread_cond_wait(&fleet->changed, &fleet->mutex);
        return true;
    }
    struct timespec until = {.tv_sec = deadline_ms / 1000, .tv_nsec = deadline_ms % 1000 * 1000000};
    return pthread_cond_clockwait(&fleet->changed, &fleet->mutex, CLOCK_MONOTONIC, &until) == 0;
}

int64_t fleet_retry_time(unsigned failures)
{
    uint32_t longest = FIRST_RETRY_MS;
    for (; failures > 1 && longest < LONGEST_RETRY_MS; failures--) {
        longest = 2 * longest < LONGEST_RETRY_MS ? 2 * longest : LONGEST_RETRY_MS;
    }
    return clock_monotonic_ms() + longest / 2 + random_below(longest / 2);
}

/* The other thread may replace the pins while the mutex is let go. */
static void copy_address(const struct fleet *fleet, struct api_address *address)
{
    const struct api_address *current = &fleet->state.enrolled.address;
    address->url = xstrdup(current->url);
    strings_add_vector(&address->pins, strings_vector(&current->pins));
}

static int call_once(struct fleet *fleet, struct fleet_worker *worker, const char *path,
                     const cJSON *body, cJSON **answer, struct error *error)
{
    AUTO_API_ADDRESS struct api_address address = {0};
    copy_address(fleet, &address);
    struct api api = {
        .client = worker->client,
        .address = &address,
        .device = fleet->state.enrolled.enrolment.device,
        .signer = fleet->signer,
    };
    pthread_mutex_unlock(&fleet->mutex);
    int result = api_call(&api, path, body, answer, error);
    pthread_mutex_lock(&fleet->mutex);
    return result;
}

static bool follow_new_pins(struct fleet *fleet, struct fleet_worker *worker)
{
    AUTO_API_ADDRESS struct api_address address = {0};
    AUTO_STRINGS struct strings pins = {0};
    AUTO_FREE char *root = xstrdup(tuf_roots_newest(&fleet->state.trusted.roots)->digest);
    struct error error = {0};
    copy_address(fleet, &address);
    pthread_mutex_unlock(&fleet->mutex);
    int result = pins_recover(worker->client, &address, root, &pins, &error);
    pthread_mutex_lock(&fleet->mutex);
    if (result < 0) {
        return false;
    }
    struct api_address *current = &fleet->state.enrolled.address;
    strings_finish(&current->pins);
    strings_add_vector(&current->pins, strings_vector(&pins));
    if (enrolment_file_save_pins(fleet->directory, current, &error) < 0) {
        fleet_report(fleet, "%s", error.message);
    }
    return true;
}

int fleet_call(struct fleet *fleet, struct fleet_worker *worker, const char *path,
               const cJSON *body, cJSON **answer, struct error *error)
{
    int result = call_once(fleet, worker, path, body, answer, error);
    if (result < 0 && error->kind == ERROR_UNTRUSTED_SERVER && follow_new_pins(fleet, worker)) {
        error_clear(error);
        result = call_once(fleet, worker, path, body, answer, error);
    }
    return result;
}

void fleet_report(const struct fleet *fleet, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *line = xvasprintf(format, arguments);
    va_end(arguments);
    if (fleet->report != NULL) {
        AUTO_FREE char *safe = text_safe(line);
        fleet->report(safe);
    }
}

void fleet_set_problem(struct fleet *fleet, struct error *slot, const char *what,
                       const struct error *problem)
{
    if (problem != NULL && !error_is_set(slot)) {
        fleet_report(fleet, "%s failed: %s", what, problem->message);
    } else if (problem == NULL && error_is_set(slot)) {
        fleet_report(fleet, "%s works again", what);
    }
    *slot = problem != NULL ? *problem : (struct error){0};
}

void fleet_publish_progress(struct fleet *fleet)
{
    struct error error = {0};
    if (sync_progress_save(fleet->directory, &fleet->state.progress, &error) < 0) {
        fleet_report(fleet, "%s", error.message);
    }
    pthread_cond_broadcast(&fleet->changed);
}
