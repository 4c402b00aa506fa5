#include "agentd/host/recorder/seal_ledger.h"

#include "agentd/state/session_logs.h"
#include "common/base/file.h"
#include "common/base/path.h"

#include <errno.h>
#include <stdio.h>

#define LOCK "seal.lock"
#define PENDING "seal-pending.json"
#define LAST "seal-last.json"

/*
 * Returns 1 for a seal of this device's, and 0 if the file is absent or holds anything else. A file
 * that cannot be read is an error, since it may be the latest seal.
 */
static int read_own_seal(const struct recorder_device *device, const char *path,
                         struct buffer *envelope, struct seal *seal, struct error *error)
{
    struct error failure = {0};
    if (file_read(path, SEAL_LIMIT, envelope, &failure) < 0) {
        if (failure.number == ENOENT || failure.number == EFBIG) {
            return 0;
        }
        *error = failure;
        return -1;
    }
    const struct public_key *key = signer_public_key(device->signer);
    return seal_verify(buffer_text(envelope), envelope->length, key, seal, &failure) == 0;
}

int seal_ledger_publish(const struct recorder_device *device, const char *session,
                        const struct buffer *envelope, struct error *error)
{
    if (logs_store(device->directory, session, LOGS_SEAL, envelope, error) < 0) {
        return -1;
    }
    if (device->ship != NULL &&
        device->ship(device->context, envelope->data, envelope->length, error) < 0) {
        return error_wrap(error, "cannot queue the seal of session %s", session);
    }
    return 0;
}

/* Every step may be repeated. */
static int deliver(const struct recorder_device *device, const char *session,
                   const struct buffer *envelope, struct error *error)
{
    if (seal_ledger_publish(device, session, envelope, error) < 0) {
        return -1;
    }
    AUTO_FREE char *pending = path_join(device->directory, PENDING);
    AUTO_FREE char *last = path_join(device->directory, LAST);
    return rename(pending, last) < 0 ? error_errno(error, "cannot replace %s", last) : 0;
}

static int deliver_pending(const struct recorder_device *device, struct error *error)
{
    AUTO_FREE char *path = path_join(device->directory, PENDING);
    AUTO_BUFFER struct buffer envelope = {0};
    AUTO_SEAL struct seal seal = {0};
    int found = read_own_seal(device, path, &envelope, &seal, error);
    return found <= 0 ? found : deliver(device, seal.session, &envelope, error);
}

/* Replaces `*last` if the file holds a later seal. */
static int consider(const struct recorder_device *device, const char *path, struct seal *last,
                    struct error *error)
{
    AUTO_BUFFER struct buffer envelope = {0};
    AUTO_SEAL struct seal seal = {0};
    if (read_own_seal(device, path, &envelope, &seal, error) < 0) {
        return -1;
    }
    if (seal.sequence > last->sequence) {
        struct seal earlier = *last;
        *last = seal;
        seal = earlier;
    }
    return 0;
}

static int consider_sessions(const struct recorder_device *device, const char *directory,
                             struct seal *last, struct error *error)
{
    AUTO_STRINGS struct strings sessions = {0};
    if (logs_list(directory, &sessions, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < sessions.count; index++) {
        AUTO_FREE char *copy = logs_path(directory, sessions.items[index], LOGS_SEAL);
        if (consider(device, copy, last, error) < 0) {
            return -1;
        }
    }
    return 0;
}

/* If the record of the last seal is lost or damaged, the sessions' own copies stand in for it. */
static int find_last(const struct recorder_device *device, struct seal *last, struct error *error)
{
    AUTO_FREE char *path = path_join(device->directory, LAST);
    AUTO_STRINGS struct strings places = {0};
    if (consider(device, path, last, error) < 0) {
        return -1;
    }
    if (last->sequence == 0) {
        logs_directories(device->directory, &places);
    }
    for (size_t index = 0; index < places.count; index++) {
        if (consider_sessions(device, places.items[index], last, error) < 0) {
            return -1;
        }
    }
    return 0;
}

int seal_ledger_open(const struct recorder_device *device, struct seal_ledger *ledger,
                     struct error *error)
{
    AUTO_FREE char *path = path_join(device->directory, LOCK);
    AUTO_SEAL_LEDGER struct seal_ledger opened = {.device = device,
                                                  .lock = file_lock(path, true, error)};
    if (opened.lock < 0 || deliver_pending(device, error) < 0 ||
        find_last(device, &opened.last, error) < 0) {
        return -1;
    }
    *ledger = opened;
    opened = (struct seal_ledger){0};
    return 0;
}

int seal_ledger_commit(struct seal_ledger *ledger, const char *session,
                       const struct buffer *envelope, struct error *error)
{
    AUTO_FREE char *path = path_join(ledger->device->directory, PENDING);
    if (file_replace(path, envelope->data, envelope->length, 0600, error) < 0) {
        return -1;
    }
    return deliver(ledger->device, session, envelope, error);
}

void seal_ledger_close(struct seal_ledger *ledger)
{
    if (ledger->device != NULL) {
        fd_close(&ledger->lock);
    }
    seal_finish(&ledger->last);
    ledger->device = NULL;
}
