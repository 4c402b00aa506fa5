/* What a host lends to the recorder: its directory, its key, and who it is. */
#pragma once

#include "agentd/protocol/recorder_link.h"
#include "common/crypto/key.h"

/* How the recorder of one session hears of an organisation's ceilings. */
struct recorder_source {
    int changed; /* An eventfd, written whenever they may have changed. */

    /* Sets `release` and `ceilings` to those in force. */
    void (*fetch)(void *context, struct session_info *current);

    /* Fails if a session may not start now, with this "session.start" event. */
    int (*admit)(void *context, const cJSON *start, struct error *error);
    void *context;
};

/* Everything is borrowed, and must outlive the recorders that use it. */
struct recorder_device {
    const char *directory;
    const char *user_directory; /* From logs_user_directory; NULL keeps the logs in `directory`. */
    int64_t log_limit;          /* The bytes after which a log takes only its end; 0 for none. */
    const struct signer *signer;
    const char *id;
    const char *owner;   /* As enrolled; may be NULL. */
    const char *custody; /* "user" or "agent". */

    /* Takes each seal durably, at least once. May be NULL. */
    int (*ship)(void *context, const char *envelope, size_t length, struct error *error);

    /* Takes each signed head of a running session. May be NULL, and then none is made. */
    void (*ship_head)(void *context, const char *envelope, size_t length);
    void *context;

    const struct recorder_source *source; /* NULL on a machine that is not enrolled. */
};

/* The directory that holds this recorder's sessions. */
static inline const char *recorder_device_logs(const struct recorder_device *device)
{
    return device->user_directory != NULL ? device->user_directory : device->directory;
}
