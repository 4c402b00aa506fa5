/*
 * Fills a stopped server's database through the server's own code, in one transaction, since doing
 * it by requests would take most of the benchmark's time. Every signature is real.
 *
 *   bench-fill URL DEVICES < invite          enrols them
 *   bench-fill URL DEVICES SEALS STATEMENT   stores their seals, over the last hundred days
 */
#include "common/base/clock.h"
#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/tuf/ticket.h"
#include "policyd/server/sequencer.h"
#include "policyd/store/devices.h"
#include "policyd/store/facts.h"
#include "policyd/store/rollups.h"
#include "policyd/store/seals.h"
#include "tests/bench/fleet/device.h"

#include <err.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { DAYS = 100, BATCH = 1000, MAX_SEALS = 10000000, LIFETIME_S = 1800 };

struct maker {
    struct device *devices;
    size_t device_count;
    cJSON *statement;
    int64_t first_ms;
    size_t total;
    size_t made;
    struct batch *batch;
};

struct batch {
    struct buffer envelopes[BATCH];
    struct seal seals[BATCH];
    size_t count;
};

static void *make_batch(void *context)
{
    struct maker *maker = context;
    struct batch *batch = maker->batch;
    struct error error = {0};
    for (size_t index = 0; index < batch->count; index++) {
        buffer_finish(&batch->envelopes[index]);
        seal_finish(&batch->seals[index]);
    }
    int64_t step_ms = (int64_t)DAYS * FACTS_DAY_MS / (int64_t)maker->total;
    for (batch->count = 0; batch->count < BATCH && maker->made < maker->total;
         batch->count++, maker->made++) {
        struct buffer *envelope = &batch->envelopes[batch->count];
        device_seal(&maker->devices[maker->made % maker->device_count], maker->statement,
                    maker->first_ms + (int64_t)maker->made * step_ms, envelope);
        must(seal_peek(envelope->data, envelope->length, &batch->seals[batch->count], &error),
             &error);
    }
    return NULL;
}

static void store_batch(struct database *database, const struct batch *batch)
{
    struct error error = {0};
    for (size_t index = 0; index < batch->count; index++) {
        int64_t number = 0;
        must(store_add_seal(database, &batch->seals[index], batch->envelopes[index].data, &number,
                            &error),
             &error);
    }
    must(sequencer_catch_up(database, ENTRY_SEAL, &error), &error);
}

/* One batch is made while the one before is stored. */
static void add_seals(struct database *database, struct maker *maker)
{
    static struct batch batches[2];
    for (size_t turn = 0; turn == 0 || maker->batch->count > 0; turn++) {
        pthread_t thread;
        maker->batch = &batches[turn % 2];
        if (pthread_create(&thread, NULL, make_batch, maker) != 0) {
            errx(1, "cannot start a thread");
        }
        store_batch(database, &batches[(turn + 1) % 2]);
        pthread_join(thread, NULL);
    }
}

static void enrol(struct database *database, const struct device *devices, size_t count)
{
    struct error error = {0};
    AUTO_JSON cJSON *ticket = NULL;
    AUTO_BUFFER struct buffer seed = {0};
    must(ticket_read_input(TICKET_INVITE, &ticket, &error), &error);
    if (!hex_decode(json_string_or(ticket, "secret", ""), &seed) ||
        seed.length != KEY_ED25519_SIZE) {
        errx(1, "the invite has no secret");
    }
    AUTO_SIGNER struct signer *invite_key = signer_from_seed((const uint8_t *)seed.data);
    for (const struct device *device = devices; device < devices + count; device++) {
        AUTO_FREE char *host = xasprintf("laptop-%zu", device->number);
        AUTO_JSON cJSON *chain = NULL;
        AUTO_ENROLMENT struct enrolment enrolment = {0};
        must(enrolment_sign(json_get(ticket, "invite"), invite_key, device->signer, host,
                            clock_now_ms(), &chain, &error),
             &error);
        must(enrolment_parse(chain, &enrolment, &error), &error);
        must(store_add_device(database, &enrolment, chain, &error), &error);
    }
    must(sequencer_catch_up(database, ENTRY_ENROLMENT, &error), &error);
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 5) {
        errx(2, "usage: URL DEVICES [SEALS STATEMENT]");
    }
    alarm(LIFETIME_S);
    struct error error = {0};
    struct maker maker = {.device_count = number_argument(argv[2], 1, MAX_SEALS)};
    maker.devices = devices_create(0, maker.device_count);
    AUTO_DATABASE struct database *database = NULL;
    must(database_open(argv[1], &database, &error), &error);
    if (!database_is_shared(argv[1])) {
        must(database_run_script(database, "PRAGMA journal_mode = OFF; PRAGMA cache_size = -800000",
                                 &error),
             &error);
    }
    must(database_begin(database, &error), &error);
    if (argc == 3) {
        enrol(database, maker.devices, maker.device_count);
    } else {
        maker.total = number_argument(argv[3], 1, MAX_SEALS);
        maker.first_ms = clock_now_ms() - (int64_t)DAYS * FACTS_DAY_MS;
        must(json_read_file(argv[4], SEAL_LIMIT, &maker.statement, &error), &error);
        add_seals(database, &maker);
    }
    must(database_end(database, 0, &error), &error);
    for (int64_t backlog = 1; backlog > 0;) {
        must(store_roll_up(database, &error), &error);
        must(store_rollup_backlog(database, &backlog, &error), &error);
    }
    json_release(&maker.statement);
    devices_destroy(maker.devices, maker.device_count);
    return 0;
}
