#include "agentd/host/recorder/countersign.h"

#include "agentd/host/recorder/seal_ledger.h"
#include "agentd/state/session_logs.h"
#include "common/base/file.h"
#include "common/card/level.h"

int recorder_countersign(const struct recorder_device *device, const char *session,
                         const char *offered, struct error *error)
{
    AUTO_SEAL_LEDGER struct seal_ledger turn = {0};
    AUTO_FREE char *path = logs_path(recorder_device_logs(device), session, LOGS_SEAL);
    AUTO_BUFFER struct buffer own = {0};
    AUTO_BUFFER struct buffer envelope = {.limit = SEAL_LIMIT};
    if (seal_ledger_open(device, &turn, error) < 0 ||
        file_read(path, SEAL_LIMIT, &own, error) < 0 ||
        key_level_add_card(buffer_text(&own), offered, device->signer, &envelope, error) < 0) {
        return -1;
    }
    if (envelope.overflowed) {
        return error_set(error, "the seal has no room for another signature");
    }
    return seal_ledger_publish(device, session, &envelope, error);
}
