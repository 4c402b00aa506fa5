#include "agentd/host/fleet/spool_repair.h"

#include "agentd/state/queue.h"
#include "agentd/state/session_logs.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/evidence/seal.h"

#include <string.h>

/* Whether the file at `path` holds the seal that belongs at `spooled`. */
static bool holds(const char *path, const char *spooled, struct buffer *envelope)
{
    char digest[SHA256_HEX_SIZE];
    if (file_read(path, SEAL_LIMIT, envelope, &(struct error){0}) < 0) {
        return false;
    }
    sha256_hex(buffer_text(envelope), envelope->length, digest);
    return strstr(path_base(spooled), digest) != NULL;
}

static int restore(const char *directory, const char *spooled, struct error *error)
{
    AUTO_STRINGS struct strings places = {0};
    AUTO_STRINGS struct strings copies = {0};
    logs_directories(directory, &places);
    for (size_t index = 0; index < places.count; index++) {
        path_glob(places.items[index], "sessions/*/" LOGS_SEAL, &copies);
    }
    for (size_t index = 0; index < copies.count; index++) {
        AUTO_BUFFER struct buffer envelope = {0};
        if (holds(copies.items[index], spooled, &envelope)) {
            return file_replace(spooled, envelope.data, envelope.length, 0600, error);
        }
    }
    return 0;
}

int spool_repair(const char *directory, struct error *error)
{
    AUTO_STRINGS struct strings waiting = {0};
    if (queue_list(directory, QUEUE_OF_SEALS, &waiting, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < waiting.count; index++) {
        const char *path = waiting.items[index];
        AUTO_BUFFER struct buffer envelope = {0};
        if (!holds(path, path, &envelope) && restore(directory, path, error) < 0) {
            return -1;
        }
    }
    return 0;
}
