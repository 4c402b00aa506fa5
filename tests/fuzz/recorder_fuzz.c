/* A session's messages to its recorder. Whatever they are, each log ends sealed and intact. */
#include "agentd/host/recorder/session_requests.h"
#include "agentd/state/session_logs.h"
#include "common/base/file.h"
#include "common/evidence/log.h"
#include "common/evidence/seal.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>

static void check_sealed(const char *directory, const char *session)
{
    AUTO_FREE char *log_path = logs_path(directory, session, LOGS_LOG);
    AUTO_FREE char *seal_path = logs_path(directory, session, LOGS_SEAL);
    AUTO_CLOSE int log = open(log_path, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer envelope = {0};
    REQUIRE(file_read(seal_path, SEAL_LIMIT, &envelope, IGNORED) == 0);
    const struct log_seal seal = {
        .session = session,
        .envelope = envelope.data,
        .envelope_length = envelope.length,
        .trusted = signer_public_key(fuzz_signer()),
    };
    struct verdict verdict = {0};
    REQUIRE(log_verify(log, &seal, &verdict, IGNORED) == 0 && verdict.kind == VERDICT_INTACT);
}

void fuzz_one(const char *bytes, size_t length)
{
    const struct recorder_device device = {
        .directory = fuzz_directory(), .signer = fuzz_signer(), .id = "laptop", .custody = "user"};
    AUTO_SESSION_INFO struct session_info info = {.user = xstrdup("developer")};
    int ends[2];
    fuzz_channel(bytes, length, ends);
    recorder_serve(ends[0], &device, &info, IGNORED);
    fd_close(&ends[0]);
    fd_close(&ends[1]);

    AUTO_STRINGS struct strings sessions = {0};
    REQUIRE(logs_list(device.directory, &sessions, IGNORED) == 0);
    for (size_t index = 0; index < sessions.count; index++) {
        check_sealed(device.directory, sessions.items[index]);
    }
}
