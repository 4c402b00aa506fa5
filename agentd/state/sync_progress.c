#include "agentd/state/sync_progress.h"

#include "common/base/file.h"
#include "common/base/json.h"
#include "common/base/path.h"
#include "common/crypto/checksum.h"

#define PROGRESS_FILE "status.json"
#define REVOKED_FILE "revoked" /* Empty. It keeps a revocation that status.json loses. */

enum {
    PROGRESS_VERSION = 1,
    PROGRESS_LIMIT = 64 << 10,
};

void sync_progress_load(const char *directory, struct sync_progress *progress)
{
    AUTO_FREE char *path = path_join(directory, PROGRESS_FILE);
    AUTO_JSON cJSON *stored = NULL;
    struct error ignored = {0};
    AUTO_FREE char *mark = path_join(directory, REVOKED_FILE);
    *progress = (struct sync_progress){.revoked = file_exists(mark)};
    if (json_read_file(path, PROGRESS_LIMIT, &stored, &ignored) < 0 ||
        checksum_take(stored, &ignored) < 0 ||
        json_need_version(stored, PROGRESS_VERSION, &ignored) < 0) {
        return;
    }
    progress->release = json_integer(stored, "release", 0);
    progress->last_adopted = json_integer(stored, "last_adopted", 0);
    progress->last_sync_ms = json_integer(stored, "last_sync_ms", 0);
    progress->revoked |= json_is_true(stored, "revoked");
    error_record(&progress->refused, "%s", json_string_or(stored, "refused", ""));
    error_record(&progress->outage, "%s", json_string_or(stored, "outage", ""));
    error_record(&progress->shipping, "%s", json_string_or(stored, "shipping", ""));
    error_record(&progress->log, "%s", json_string_or(stored, "log", ""));
}

int sync_progress_save(const char *directory, const struct sync_progress *progress,
                       struct error *error)
{
    AUTO_JSON cJSON *stored = json_object();
    json_set_integer(stored, "version", PROGRESS_VERSION);
    json_set_integer(stored, "release", progress->release);
    json_set_integer(stored, "last_adopted", progress->last_adopted);
    json_set_integer(stored, "last_sync_ms", progress->last_sync_ms);
    json_set_bool(stored, "revoked", progress->revoked);
    json_set_string(stored, "refused", progress->refused.message);
    json_set_string(stored, "outage", progress->outage.message);
    json_set_string(stored, "shipping", progress->shipping.message);
    json_set_string(stored, "log", progress->log.message);
    checksum_add(stored);
    AUTO_FREE char *mark = path_join(directory, REVOKED_FILE);
    if ((progress->revoked ? file_replace(mark, "", 0, 0644, error) : tree_remove(mark, error)) <
        0) {
        return -1;
    }
    AUTO_FREE char *path = path_join(directory, PROGRESS_FILE);
    return json_write_file(path, stored, 0644, error);
}
