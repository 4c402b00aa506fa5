#include "agentd/host/recorder/unsealed.h"

#include "agentd/host/recorder/recorder.h"
#include "agentd/state/session_logs.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/history/session_id.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static char *marks_directory(const struct recorder_device *device)
{
    return path_join(recorder_device_logs(device), "unsealed");
}

int unsealed_add(const struct recorder_device *device, const char *session, struct error *error)
{
    AUTO_FREE char *directory = marks_directory(device);
    AUTO_FREE char *path = path_join(directory, session);
    if (directory_make(directory, 0700, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int mark = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return mark < 0 ? error_errno(error, "cannot create %s", path) : 0;
}

int unsealed_sync(const struct recorder_device *device, struct error *error)
{
    AUTO_FREE char *directory = marks_directory(device);
    return directory_sync(directory, error);
}

void unsealed_remove(const struct recorder_device *device, const char *session)
{
    AUTO_FREE char *directory = marks_directory(device);
    AUTO_FREE char *path = path_join(directory, session);
    unlink(path);
}

static void recover_one(const struct recorder_device *device, const char *session,
                        struct strings *notes)
{
    struct error error = {0};
    AUTO_FREE char *log = logs_path(recorder_device_logs(device), session, LOGS_LOG);
    AUTO_FREE char *seal = logs_path(recorder_device_logs(device), session, LOGS_SEAL);
    if (recorder_recover(device, session, &error) == 0) {
        strings_addf(notes, "session %s had crashed, and is now sealed", session);
    } else if (error.kind == ERROR_EMPTY_LOG || file_exists(seal) || !file_exists(log)) {
        unsealed_remove(device, session);
    } else if (error.number != EWOULDBLOCK) {
        strings_add(notes, error.message);
        if (error.kind == ERROR_DAMAGED_LOG) {
            unsealed_remove(device, session);
        }
    }
}

void unsealed_recover(const struct recorder_device *device, struct strings *notes)
{
    AUTO_FREE char *directory = marks_directory(device);
    AUTO_STRINGS struct strings sessions = {0};
    directory_list(directory, &sessions, &(struct error){0});
    for (size_t index = 0; index < sessions.count; index++) {
        if (session_id_is_valid(sessions.items[index])) {
            recover_one(device, sessions.items[index], notes);
        }
    }
}
