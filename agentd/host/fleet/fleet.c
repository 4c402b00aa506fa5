#include "agentd/host/fleet/fleet.h"

#include "agentd/host/fleet/device_key.h"
#include "agentd/host/fleet/fleet_internals.h"
#include "agentd/host/fleet/release_sync.h"
#include "agentd/host/fleet/seal_uploader.h"
#include "agentd/state/queue.h"
#include "agentd/state/state_lock.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/crypto/random.h"
#include "common/evidence/seal.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { FIRST_SYNC_PATIENCE_MS = 3000, INSTANCE_BYTES = 16 };

static int load(struct fleet *fleet, struct error *error)
{
    /* First without the lock, so that nothing is created in a directory that is not enrolled. */
    if (device_state_load(fleet->directory, &fleet->state, error) < 0) {
        return -1;
    }
    fleet->lock_fd = state_lock_take(fleet->directory, error);
    device_state_finish(&fleet->state);
    if (fleet->lock_fd < 0 || device_state_load(fleet->directory, &fleet->state, error) < 0 ||
        device_key_load(fleet->directory, &fleet->signer, error) < 0) {
        return -1;
    }
    if (!public_key_equal(signer_public_key(fleet->signer), &fleet->state.enrolled.enrolment.key)) {
        return error_set(error, "the key in %s is not the key that was enrolled", fleet->directory);
    }
    return 0;
}

int fleet_open(const char *directory, struct fleet **fleet, struct error *error)
{
    AUTO_FLEET struct fleet *opened = xmalloc(sizeof(*opened));
    opened->directory = xstrdup(directory);
    opened->lock_fd = -1;
    opened->instance = random_hex(INSTANCE_BYTES);
    opened->opened_ms = clock_monotonic_ms();
    opened->syncer.client = http_client_create();
    opened->shipper.client = http_client_create();
    pthread_mutex_init(&opened->mutex, NULL);
    pthread_cond_init(&opened->changed, NULL);
    if (load(opened, error) < 0) {
        return -1;
    }
    *fleet = STEAL(opened);
    return 0;
}

const char *fleet_device(const struct fleet *fleet)
{
    return fleet->state.enrolled.enrolment.device;
}

const char *fleet_org(const struct fleet *fleet)
{
    return fleet->state.enrolled.enrolment.invite.org;
}

const char *fleet_owner(const struct fleet *fleet)
{
    return fleet->state.enrolled.enrolment.invite.owner;
}

const struct signer *fleet_signer(const struct fleet *fleet)
{
    return fleet->signer;
}

bool fleet_trusts_root(struct fleet *fleet, const char *digest)
{
    bool found = false;
    pthread_mutex_lock(&fleet->mutex);
    const struct tuf_roots *roots = &fleet->state.trusted.roots;
    for (size_t index = 0; index < roots->count; index++) {
        found = found || text_equal(roots->items[index].digest, digest);
    }
    pthread_mutex_unlock(&fleet->mutex);
    return found;
}

bool fleet_is_managed(const struct fleet *fleet)
{
    return fleet->state.enrolled.enrolment.invite.managed;
}

int fleet_start(struct fleet *fleet, const char *doctor, void (*report)(const char *line),
                struct error *error)
{
    pthread_mutex_lock(&fleet->mutex);
    fleet->report = report;
    free(fleet->doctor);
    fleet->doctor = xstrdup(doctor);
    fleet->stopping = false;
    fleet->first_sync_pending = true;
    fleet->state.progress.release = fleet->state.trusted.release.targets.version;
    fleet_publish_progress(fleet);
    pthread_mutex_unlock(&fleet->mutex);
    http_client_resume(fleet->syncer.client);
    http_client_resume(fleet->shipper.client);
    if (thread_start(&fleet->syncer.thread, sync_thread, fleet, error) < 0 ||
        thread_start(&fleet->shipper.thread, seal_uploader_thread, fleet, error) < 0) {
        fleet_stop(fleet);
        return -1;
    }
    return 0;
}

void fleet_stop(struct fleet *fleet)
{
    pthread_mutex_lock(&fleet->mutex);
    fleet->stopping = true;
    fleet->first_sync_pending = false;
    pthread_cond_broadcast(&fleet->changed);
    pthread_mutex_unlock(&fleet->mutex);
    http_client_cancel(fleet->syncer.client);
    http_client_cancel(fleet->shipper.client);
    thread_stop(&fleet->syncer.thread);
    thread_stop(&fleet->shipper.thread);
}

void fleet_close(struct fleet **fleet)
{
    struct fleet *closing = STEAL(*fleet);
    if (closing == NULL) {
        return;
    }
    fleet_stop(closing);
    http_client_release(&closing->syncer.client);
    http_client_release(&closing->shipper.client);
    device_state_finish(&closing->state);
    signer_release(&closing->signer);
    pthread_cond_destroy(&closing->changed);
    pthread_mutex_destroy(&closing->mutex);
    fd_close(&closing->lock_fd);
    free(closing->watches);
    free(closing->doctor);
    free(closing->instance);
    free(closing->directory);
    free(closing);
}

static void copy_ceilings(const struct device_state *state, struct fleet_ceilings *ceilings)
{
    const struct tuf_release *release = &state->trusted.release;
    *ceilings = (struct fleet_ceilings){.release = release->targets.version,
                                        .revoked = state->progress.revoked};
    for (size_t index = 0; index < release->ceilings.count; index++) {
        struct fleet_ceiling *copy = ARRAY_PUSH(ceilings->items, ceilings->count);
        copy->name = xstrdup(release->ceilings.items[index].name);
        copy->text = xstrdup(release->ceilings.items[index].text);
    }
    device_state_warnings(state, clock_now_ms(), &ceilings->warnings);
}

int fleet_ceilings(struct fleet *fleet, struct fleet_ceilings *ceilings, struct error *error)
{
    int64_t deadline_ms = clock_monotonic_ms() + FIRST_SYNC_PATIENCE_MS;
    struct error early = {0};
    pthread_mutex_lock(&fleet->mutex);
    while (fleet->first_sync_pending &&
           device_state_check(&fleet->state, clock_now_ms(), &early) < 0 &&
           fleet_wait(fleet, deadline_ms)) {
    }
    int result = device_state_check(&fleet->state, clock_now_ms(), error);
    if (result == 0) {
        copy_ceilings(&fleet->state, ceilings);
    }
    pthread_mutex_unlock(&fleet->mutex);
    return result;
}

void fleet_current(struct fleet *fleet, struct fleet_ceilings *ceilings)
{
    pthread_mutex_lock(&fleet->mutex);
    copy_ceilings(&fleet->state, ceilings);
    pthread_mutex_unlock(&fleet->mutex);
}

int fleet_watch(struct fleet *fleet, struct error *error)
{
    int watch = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (watch < 0) {
        return error_errno(error, "cannot watch for new ceilings");
    }
    pthread_mutex_lock(&fleet->mutex);
    *ARRAY_PUSH(fleet->watches, fleet->watch_count) = watch;
    pthread_mutex_unlock(&fleet->mutex);
    return watch;
}

void fleet_unwatch(struct fleet *fleet, int watch)
{
    pthread_mutex_lock(&fleet->mutex);
    for (size_t index = 0; index < fleet->watch_count; index++) {
        if (fleet->watches[index] == watch) {
            fleet->watches[index] = fleet->watches[--fleet->watch_count];
            close(watch);
        }
    }
    pthread_mutex_unlock(&fleet->mutex);
}

int fleet_import(struct fleet *fleet, const cJSON *files, int64_t *release, struct error *error)
{
    AUTO_JSON cJSON *offer = json_object();
    json_set(offer, "files", json_copy(files));
    pthread_mutex_lock(&fleet->mutex);
    const struct device_state *state = &fleet->state;
    json_set_strings(offer, "groups",
                     state->trusted.release.targets.version != 0
                         ? &state->trusted.groups
                         : &state->enrolled.enrolment.invite.groups);
    int result = sync_take_offer(fleet, offer, error);
    if (result == 0) {
        *release = state->progress.release;
        fleet_publish_progress(fleet);
    }
    pthread_mutex_unlock(&fleet->mutex);
    return result;
}

void fleet_ceilings_finish(struct fleet_ceilings *ceilings)
{
    for (size_t index = 0; index < ceilings->count; index++) {
        free(ceilings->items[index].name);
        free(ceilings->items[index].text);
    }
    free(ceilings->items);
    strings_finish(&ceilings->warnings);
    *ceilings = (struct fleet_ceilings){0};
}

static int enqueue(struct fleet *fleet, struct queue queue, int64_t order, const char *envelope,
                   size_t length, struct error *error)
{
    pthread_mutex_lock(&fleet->mutex);
    const struct policy_settings *settings = device_state_settings(&fleet->state);
    int result = 0;
    if (settings == NULL || settings->ship != POLICY_SHIP_NONE) {
        result = queue_add_signed(fleet->directory, queue, order, envelope, length, error);
        fleet->shipping_wanted = true;
        pthread_cond_broadcast(&fleet->changed);
    }
    pthread_mutex_unlock(&fleet->mutex);
    return result;
}

int fleet_spool(struct fleet *fleet, const char *envelope, size_t length, struct error *error)
{
    AUTO_SEAL struct seal seal = {0};
    return seal_peek(envelope, length, &seal, error) < 0
               ? -1
               : enqueue(fleet, QUEUE_OF_SEALS, seal.sequence, envelope, length, error);
}

void fleet_spool_head(struct fleet *fleet, const char *envelope, size_t length)
{
    struct error error = {0};
    if (enqueue(fleet, QUEUE_OF_HEADS, clock_now_ms(), envelope, length, &error) < 0) {
        fleet_report(fleet, "cannot queue a session's head: %s", error.message);
    }
}
