/*
 * Fills a stopped server's database through the server's own code, in one transaction, since doing
 * it by requests would take most of the benchmark's time.
 *
 *   bench-fill URL DEVICES < invite          enrols them
 *   bench-fill URL DEVICES SEALS STATEMENT   stores their seals, over the last hundred days
 *
 * Each seal has its own rows, ids and entry in the log, but to save time only one in SIGNED_EVERY
 * has its own envelope. The rest hold a copy of another's, and must not be fetched as bundles.
 */
#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/tuf/setup_code.h"
#include "policyd/log/log_writer.h"
#include "policyd/store/daily_totals.h"
#include "policyd/store/devices.h"
#include "policyd/store/seal_facts.h"
#include "policyd/store/seals.h"
#include "tests/bench/fleet/device.h"

#include <err.h>
#include <stdlib.h>
#include <unistd.h>

enum { DAYS = 100, SIGNED_EVERY = 50, BATCH = 1000, MAX_SEALS = 10000000, LIFETIME_S = 1800 };

/* What seal_peek would give, without the parsing. Its pointers lead into the statement. */
static void describe(const struct device *device, const cJSON *statement, struct seal *seal)
{
    const cJSON *predicate = json_get(statement, "predicate");
    const cJSON *log = json_get(statement, "subject")->child;
    *seal = (struct seal){
        .predicate = predicate,
        .session = json_string(predicate, "session"),
        .head = json_string(json_get(log, "digest"), "sha256"),
        .events = json_integer(predicate, "events", 0),
        .device = device->id,
        .user = json_string(predicate, "user"),
        .release = json_integer(predicate, "release", 0),
        .project = json_string(predicate, "project"),
        .outcome = json_string(predicate, "outcome"),
        .sequence = device->sequence,
        .previous = json_string(json_get(predicate, "previous"), "sha256"),
    };
    text_copy(seal->digest, sizeof(seal->digest), device->previous);
    strings_add(&seal->commits, json_string(log->next, "name"));
}

static void add_seals(struct database *database, struct device *devices, size_t device_count,
                      size_t total, cJSON *statement)
{
    struct error error = {0};
    AUTO_BUFFER struct buffer envelope = {0};
    int64_t step_ms = (int64_t)DAYS * FACTS_DAY_MS / (int64_t)total;
    int64_t started_ms = clock_now_ms() - (int64_t)DAYS * FACTS_DAY_MS;
    for (size_t made = 0; made < total; made++, started_ms += step_ms) {
        struct device *device = &devices[made % device_count];
        device_advance(device, statement, started_ms);
        if (made == 0 || (device->number + (size_t)device->sequence) % SIGNED_EVERY == 0) {
            buffer_truncate(&envelope, 0);
            device_seal(device, statement, &envelope);
        } else {
            sha256_hex(&made, sizeof(made), device->previous);
        }
        AUTO_SEAL struct seal seal = {0};
        int64_t number = 0;
        describe(device, statement, &seal);
        seal.started_ms = seal.ended_ms = started_ms;
        must(store_add_seal(database, &seal, envelope.data, &number, &error), &error);
        if (made % BATCH == 0 || made + 1 == total) {
            must(log_writer_catch_up(database, ENTRY_SEAL, &error), &error);
        }
    }
}

static void enrol(struct database *database, const struct device *devices, size_t count)
{
    struct error error = {0};
    AUTO_JSON cJSON *code = NULL;
    AUTO_BUFFER struct buffer seed = {0};
    must(setup_code_read_input(SETUP_CODE_INVITE, &code, &error), &error);
    if (!hex_decode(json_string_or(code, "secret", ""), &seed) || seed.length != KEY_ED25519_SIZE) {
        errx(1, "the invite has no secret");
    }
    AUTO_SIGNER struct signer *invite_key = signer_from_seed((const uint8_t *)seed.data);
    for (const struct device *device = devices; device < devices + count; device++) {
        AUTO_FREE char *host = xasprintf("laptop-%zu", device->number);
        AUTO_JSON cJSON *chain = NULL;
        AUTO_ENROLMENT struct enrolment enrolment = {0};
        must(enrolment_sign(json_get(code, "invite"), invite_key, device->signer, host,
                            clock_now_ms(), &chain, &error),
             &error);
        must(enrolment_parse(chain, &enrolment, &error), &error);
        must(store_add_device(database, &enrolment, chain, &error), &error);
    }
    must(log_writer_catch_up(database, ENTRY_ENROLMENT, &error), &error);
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 5) {
        errx(2, "usage: URL DEVICES [SEALS STATEMENT]");
    }
    alarm(LIFETIME_S);
    struct error error = {0};
    size_t count = number_argument(argv[2], 1, MAX_SEALS);
    struct device *devices = devices_create(0, count);
    AUTO_DATABASE struct database *database = NULL;
    must(database_open(argv[1], &database, &error), &error);
    if (!database_is_shared(argv[1])) {
        must(database_run_script(database, "PRAGMA journal_mode = OFF; PRAGMA cache_size = -800000",
                                 &error),
             &error);
    }
    must(database_begin(database, &error), &error);
    if (argc == 3) {
        enrol(database, devices, count);
    } else {
        AUTO_JSON cJSON *statement = NULL;
        must(json_read_file(argv[4], SEAL_LIMIT, &statement, &error), &error);
        add_seals(database, devices, count, number_argument(argv[3], 1, MAX_SEALS), statement);
    }
    must(database_end(database, 0, &error), &error);
    for (int64_t backlog = 1; backlog > 0;) {
        must(store_roll_up(database, &error), &error);
        must(store_rollup_backlog(database, &backlog, &error), &error);
    }
    devices_destroy(devices, count);
    return 0;
}
