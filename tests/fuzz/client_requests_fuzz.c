/* A user's request to a managed host, and after an empty line, the monitor's answer. */
#include "agentd/host/main/client_requests.h"
#include "agentd/state/enrolment_file.h"
#include "agentd/state/host_place.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/tuf/client.h"
#include "common/tuf/repository.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void enrol(const char *directory, const struct tuf_metadata *root)
{
    const struct signer *signer = fuzz_signer();
    const struct invite invite = {.key = *signer_public_key(signer),
                                  .org = root->org,
                                  .org_id = root->org_id,
                                  .uses = 1,
                                  .expires_ms = FUZZ_LATER_MS};
    AUTO_API_ADDRESS struct api_address never_called = {.url = xstrdup("https://server.invalid")};
    AUTO_FREE char *key_path = path_join(directory, HOST_KEY);
    AUTO_JSON cJSON *document = NULL;
    AUTO_JSON cJSON *chain = NULL;
    REQUIRE(invite_sign(&invite, signer, &document, IGNORED) == 0);
    REQUIRE(enrolment_sign(document, signer, signer, "laptop", 0, &chain, IGNORED) == 0);
    REQUIRE(enrolment_file_save(directory, &never_called, chain, root->text, IGNORED) == 0);
    REQUIRE(signer_save(signer, key_path, IGNORED) == 0);
}

static struct host *the_agent(void)
{
    static struct host host;
    if (host.fleet != NULL) {
        return &host;
    }
    const char *directory = fuzz_directory();
    enrol(directory, fuzz_root());
    REQUIRE(fleet_open(directory, &host.fleet, IGNORED) == 0);
    host.device = (struct recorder_device){
        .directory = directory, .signer = fuzz_signer(), .id = "laptop", .custody = "agent"};
    host.machine_root = fuzz_root()->digest;

    AUTO_TUF_RELEASE struct tuf_release release = {0};
    AUTO_JSON cJSON *no_keys = json_array();
    AUTO_JSON cJSON *files = json_object();
    tuf_ceilings_add(&release.ceilings, TUF_ORG_CEILING, ".{}");
    tuf_ceilings_export(&release.ceilings, files);
    cJSON *body = tuf_build_targets(fuzz_root(), &release.ceilings, no_keys, 1, FUZZ_LATER_MS);
    REQUIRE(tuf_publish(TUF_TARGETS, body, fuzz_signer(), &release.targets, IGNORED) == 0);
    fuzz_serve(&release.targets, files);
    REQUIRE(fleet_import(host.fleet, files, &(int64_t){0}, IGNORED) == 0);
    return &host;
}

void fuzz_one(const char *bytes, size_t length)
{
    const char *gap = memmem(bytes, length, "\n\n", 2);
    size_t request_length = gap != NULL ? (size_t)(gap - bytes) + 2 : length;
    int user[2];
    int monitor[2];
    fuzz_channel(bytes, gap != NULL ? request_length - 1 : length, user);
    fuzz_channel(bytes + request_length, length - request_length, monitor);

    /* Only root may import. */
    struct workers *workers = workers_create(host_answer, the_agent());
    struct connection connection = {user[0], length % 2 == 0 ? 0 : 1000, monitor[0]};
    REQUIRE(workers_add(workers, connection, IGNORED) == 0);
    size_t answers = 0;
    for (struct message answer; channel_receive(user[1], 1 << 20, &answer, IGNORED) == 0;
         answers++) {
        message_finish(&answer);
    }
    workers_destroy(workers, 0);
    fd_close(&user[1]);
    fd_close(&monitor[1]);

    AUTO_FLEET_CEILINGS struct fleet_ceilings ceilings = {0};
    REQUIRE(fleet_ceilings(the_agent()->fleet, &ceilings, IGNORED) == 0);
    REQUIRE(answers > 0 && ceilings.release == 1);
}
