#include "tests/bench/fleet/device.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/evidence/dsse.h"
#include "common/evidence/seal.h"
#include "common/http/signature.h"

#include <err.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#define AUTHORITY "127.0.0.1"

enum { PROJECTS = 300, REFUSED_HOSTS = 50, SESSION_MS = 60000 };

void must(int result, const struct error *error)
{
    if (result < 0) {
        errx(1, "%s", error->message);
    }
}

size_t number_argument(const char *text, size_t minimum, size_t maximum)
{
    uint64_t value = 0;
    if (!text_parse_unsigned(text, maximum, &value) || value < minimum) {
        errx(2, "expected a number from %zu to %zu, not '%s'", minimum, maximum, text);
    }
    return value;
}

static int sign(void *secret, const void *message, size_t length, struct buffer *signature,
                struct error *error)
{
    (void)error;
    uint8_t bytes[crypto_sign_BYTES];
    crypto_sign_detached(bytes, NULL, message, length, secret);
    buffer_append(signature, bytes, sizeof(bytes));
    return 0;
}

/* A key in guarded memory takes several mappings, and a process has too few for a fleet's. */
static struct signer *make_signer(size_t number)
{
    uint8_t seed[SHA256_SIZE];
    uint8_t public_bytes[KEY_ED25519_SIZE];
    struct signer_backend backend = {
        .sign = sign, .destroy = free, .context = xmalloc(crypto_sign_SECRETKEYBYTES)};
    sha256(&number, sizeof(number), seed);
    crypto_sign_seed_keypair(public_bytes, backend.context, seed);
    public_key_from_ed25519(public_bytes, &backend.key);
    return signer_from_backend(&backend);
}

struct device *devices_create(size_t first, size_t count)
{
    if (sodium_init() < 0) {
        errx(1, "cannot start libsodium");
    }
    struct device *devices = xcalloc(count, sizeof(*devices));
    for (size_t index = 0; index < count; index++) {
        devices[index].number = first + index;
        devices[index].signer = make_signer(first + index);
        enrolment_id(signer_public_key(devices[index].signer), devices[index].id);
    }
    return devices;
}

void devices_destroy(struct device *devices, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        signer_release(&devices[index].signer);
    }
    free(devices);
}

void device_request(const struct device *device, const char *target, const char *body,
                    struct buffer *request)
{
    AUTO_FREE char *digest = http_content_digest(body, strlen(body));
    const struct http_signed_parts parts = {"POST", AUTHORITY, target, digest};
    AUTO_STRINGS struct strings headers = {0};
    struct error error = {0};
    must(http_signature_add(&parts, device->signer, device->id, clock_now_ms(), &headers, &error),
         &error);
    AUTO_FREE char *signed_headers = strings_join(&headers, "\r\n");
    buffer_printf(request,
                  "POST %s HTTP/1.1\r\nHost: " AUTHORITY "\r\nAccept: */*\r\n"
                  "Content-Type: application/json\r\n%s\r\nContent-Length: %zu\r\n\r\n%s",
                  target, signed_headers, strlen(body), body);
}

static void set_text(cJSON *object, const char *key, const char *prefix, uint64_t number)
{
    AUTO_FREE char *text = xasprintf("%s%" PRIu64, prefix, number);
    json_set_string(object, key, text);
}

static void set_time(cJSON *object, const char *key, int64_t time_ms)
{
    char text[CLOCK_TEXT_SIZE];
    clock_format_precise(time_ms, text);
    json_set_string(object, key, text);
}

/* `noise` is 64 digits, of which the session's id and the commit's are made. */
static void set_subjects(cJSON *statement, const char *noise)
{
    AUTO_FREE char *session = xasprintf("s%.13s", noise + 40);
    AUTO_FREE char *commit = xstrndup(noise, 40);
    cJSON *predicate = json_get(statement, "predicate");
    cJSON *log = json_get(statement, "subject")->child;
    json_set_string(predicate, "session", session);
    json_set_string(log, "name", session);
    json_set_string(json_get(log, "digest"), "sha256", noise);
    json_set_string(log->next, "name", commit);
    json_set_string(json_get(log->next, "digest"), "gitCommit", commit);
    json_set_string(json_get(predicate, "commits")->child, "id", commit);
}

/* One in ten has a refusal, and one in a thousand crashed. */
static void vary(cJSON *predicate, const struct device *device, uint64_t chance)
{
    cJSON *decision = json_get(predicate, "decisions")->child;
    set_text(predicate, "user", "user", device->number);
    set_text(predicate, "project", "/src/project", (device->number + chance % 3) % PROJECTS);
    json_set_string(predicate, "outcome", chance % 1000 == 1 ? "crashed" : "finished");
    set_text(decision, "action", "net.fetch.com.example.host", chance / 10 % REFUSED_HOSTS);
    json_set_bool(decision, "permitted", chance % 10 != 0);
}

void device_advance(struct device *device, cJSON *statement, int64_t started_ms)
{
    cJSON *predicate = json_get(statement, "predicate");
    AUTO_FREE char *place = xasprintf("%zu %" PRId64, device->number, ++device->sequence);
    char noise[SHA256_HEX_SIZE];
    sha256_hex(place, strlen(place), noise);
    set_subjects(statement, noise);
    vary(predicate, device, strtoull(noise + 54, NULL, 16));
    json_set_string(predicate, "device", device->id);
    set_time(predicate, "started", started_ms);
    set_time(predicate, "ended", started_ms + SESSION_MS);
    json_set_integer(predicate, "sequence", device->sequence);
    cJSON *previous = json_set(predicate, "previous", device->sequence > 1 ? json_object() : NULL);
    if (device->sequence > 1) {
        json_set_string(previous, "sha256", device->previous);
    }
}

void device_seal(struct device *device, const cJSON *statement, struct buffer *envelope)
{
    AUTO_FREE char *payload = json_print(statement);
    AUTO_DSSE struct dsse signed_payload = {0};
    struct error error = {0};
    sha256_hex(payload, strlen(payload), device->previous);
    dsse_init(&signed_payload, SEAL_PAYLOAD_TYPE, payload, strlen(payload));
    must(dsse_sign(&signed_payload, device->signer, &error), &error);
    dsse_write(&signed_payload, envelope);
}
