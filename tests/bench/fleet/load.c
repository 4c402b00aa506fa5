/*
 * bench-load COMMAND PORTS FIRST COUNT ...: devices FIRST to FIRST + COUNT - 1 speak the fleet
 * protocol to servers on 127.0.0.1. PORTS has commas between replicas. Times are CLOCK_MONOTONIC.
 *
 *   seals ... EACH STATEMENT      each sends a batch of EACH seals; prints the seconds taken
 *   wait ... PATIENT              each holds a poll. Prints "sent" whenever all have one out, and
 *                                 "woken TIME" when all have a new release. For PATIENT releases a
 *                                 device polls again only then, and after those at once.
 */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/evidence/seal.h"
#include "common/http/api.h"
#include "tests/bench/fleet/device.h"
#include "tests/bench/fleet/wire.h"

#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define ANY_DIGEST "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

enum {
    MAX_DEVICES = 25000,
    MAX_PORTS = 8,
    LIFETIME_S = 900,
    SENDERS = 16,
    HANDSHAKES = 128,
};

struct load {
    uint16_t ports[MAX_PORTS];
    size_t port_count;
    struct device *devices;
    size_t count;
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static size_t occurrences(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)) != NULL; text++) {
        count++;
    }
    return count;
}

/* Sends a request for each device, and demands so many receipts of each answer. */
static void send_all(const struct load *load, struct buffer *requests, size_t receipts)
{
    struct wire *wire = wire_create(SENDERS, load->ports, load->port_count);
    size_t sent = 0;
    for (; sent < SENDERS && sent < load->count; sent++) {
        wire_send(wire, sent, &requests[sent]);
    }
    for (size_t answered = 0; answered < load->count; answered++) {
        struct answer answer;
        wire_receive(wire, true, &answer);
        if (answer.status != 200 || occurrences(answer.body, "\"receipt\":{") != receipts) {
            errx(1, "status %ld: %.500s", answer.status, answer.body);
        }
        if (sent < load->count) {
            wire_send(wire, answer.link, &requests[sent++]);
        }
    }
    wire_destroy(wire);
}

/* Everything is signed beforehand, since real devices do not share the server's cores. */
static void send_seals(const struct load *load, size_t each, const char *statement_path)
{
    struct error error = {0};
    AUTO_JSON cJSON *statement = NULL;
    must(json_read_file(statement_path, SEAL_LIMIT, &statement, &error), &error);
    AUTO_FREE struct buffer *requests = xcalloc(load->count, sizeof(*requests));
    for (size_t index = 0; index < load->count; index++) {
        AUTO_JSON cJSON *batch = json_object();
        cJSON *seals = json_set(batch, "seals", json_array());
        for (size_t made = 0; made < each; made++) {
            AUTO_BUFFER struct buffer envelope = {0};
            device_advance(&load->devices[index], statement, clock_now_ms());
            device_seal(&load->devices[index], statement, &envelope);
            json_push_string(seals, envelope.data);
        }
        AUTO_FREE char *body = json_print(batch);
        device_request(&load->devices[index], "/v1/seals", body, &requests[index]);
    }
    double began = now();
    send_all(load, requests, each);
    printf("%g\n", now() - began);
}

struct poller {
    int64_t release;
    char cursor[SHA256_HEX_SIZE];
};

struct waiting {
    const struct load *load;
    struct wire *wire;
    struct poller *pollers;
    int64_t started_ms;
    size_t *idle; /* The links that have no poll out. */
    size_t idle_count;
};

/* The fields and sizes are those of the agent's poll. */
static void send_poll(const struct waiting *waiting, size_t link)
{
    const struct poller *poller = &waiting->pollers[link];
    AUTO_FREE char *body = xasprintf(
        "{\"cursor\":\"%s\",\"wait\":%d,\"root\":1,\"have\":{\"metadata/"
        "1.targets.json\":\"" ANY_DIGEST "\",\"metadata/1700000000000.snapshot.json\":\"" ANY_DIGEST
        "\",\"targets/" ANY_DIGEST ".org.zon\":\"" ANY_DIGEST "\"},\"release\":%" PRId64
        ",\"agent\":\"" CHOCK_VERSION
        "\",\"reads\":1,\"doctor\":\"ready\",\"problem\":null,\"started_ms\":%" PRId64
        ",\"now_ms\":%" PRId64 "}",
        poller->cursor, API_MAX_WAIT_S, poller->release, waiting->started_ms, clock_now_ms());
    struct buffer request = {0};
    device_request(&waiting->load->devices[link], "/v1/sync", body, &request);
    wire_send(waiting->wire, link, &request);
}

/* Returns whether the answer brought a later release. The other kind is a poll that ran out. */
static bool take_offer(const struct waiting *waiting, const struct answer *answer)
{
    if (answer->status == 204) {
        return false;
    }
    struct poller *poller = &waiting->pollers[answer->link];
    const char *release = strstr(answer->body, "\"release\":");
    const char *cursor = strstr(answer->body, "\"cursor\":\"");
    if (answer->status != 200 || release == NULL || cursor == NULL ||
        strstr(answer->body, ".org.zon\":") == NULL) {
        errx(1, "status %ld: %.500s", answer->status, answer->body);
    }
    int64_t before = poller->release;
    poller->release = strtoll(release + strlen("\"release\":"), NULL, 10);
    text_copy(poller->cursor, sizeof(poller->cursor), cursor + strlen("\"cursor\":\""));
    return poller->release > before;
}

static void connect_all(const struct waiting *waiting)
{
    size_t count = waiting->load->count;
    for (size_t dialled = 0, served = 0; served < count;) {
        for (; dialled < count && dialled < served + HANDSHAKES; dialled++) {
            send_poll(waiting, dialled);
        }
        struct answer answer;
        wire_receive(waiting->wire, true, &answer);
        served += take_offer(waiting, &answer);
        send_poll(waiting, answer.link);
    }
}

/* Reading comes before sending, or one device's signing would delay another's release. */
static void await_release(struct waiting *waiting, bool eager)
{
    for (size_t woken = 0; woken < waiting->load->count;) {
        struct answer answer;
        if (!wire_receive(waiting->wire, !eager || waiting->idle_count == 0, &answer)) {
            send_poll(waiting, waiting->idle[--waiting->idle_count]);
        } else if (take_offer(waiting, &answer)) {
            waiting->idle[waiting->idle_count++] = answer.link;
            woken++;
        } else {
            send_poll(waiting, answer.link);
        }
    }
    printf("woken %f\n", now());
    while (waiting->idle_count > 0) {
        send_poll(waiting, waiting->idle[--waiting->idle_count]);
    }
}

static _Noreturn void wait_for_releases(const struct load *load, size_t patient)
{
    struct waiting waiting = {
        .load = load,
        .wire = wire_create(load->count, load->ports, load->port_count),
        .pollers = xcalloc(load->count, sizeof(*waiting.pollers)),
        .started_ms = clock_now_ms(),
        .idle = xcalloc(load->count, sizeof(*waiting.idle)),
    };
    connect_all(&waiting);
    for (size_t releases = 0;; releases++) {
        puts("sent");
        await_release(&waiting, releases >= patient);
    }
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        errx(2, "usage: seals|wait PORTS FIRST COUNT ...");
    }
    alarm(LIFETIME_S);
    signal(SIGPIPE, SIG_IGN);
    setlinebuf(stdout);
    struct load load = {.count = number_argument(argv[4], 1, MAX_DEVICES)};
    for (char *rest = argv[2]; rest != NULL && load.port_count < MAX_PORTS;) {
        load.ports[load.port_count++] =
            (uint16_t)number_argument(strsep(&rest, ","), 1, UINT16_MAX);
    }
    load.devices = devices_create(number_argument(argv[3], 0, INT32_MAX), load.count);
    if (text_equal(argv[1], "seals") && argc == 7) {
        send_seals(&load, number_argument(argv[5], 1, API_MAX_SEALS), argv[6]);
    } else if (text_equal(argv[1], "wait") && argc == 6) {
        wait_for_releases(&load, number_argument(argv[5], 0, INT32_MAX));
    } else {
        errx(2, "there is no such command");
    }
    devices_destroy(load.devices, load.count);
    return 0;
}
