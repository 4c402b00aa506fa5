/* A simulated device. Its key follows from its number, so that each program finds the same one. */
#pragma once

#include "common/base/json.h"
#include "common/tuf/enrolment.h"

struct device {
    size_t number;
    struct signer *signer;
    char id[ENROLMENT_ID_SIZE];
    int64_t sequence;               /* Of its last seal, */
    char previous[SHA256_HEX_SIZE]; /* and that seal's digest. */
};

NEVER_NULL struct device *devices_create(size_t first, size_t count);
void devices_destroy(struct device *devices, size_t count);

/* Appends a whole signed POST. */
void device_request(const struct device *device, const char *target, const char *body,
                    struct buffer *request);

/*
 * Rewrites `statement`, a real one, as the device's next: with a new session and commit, and with a
 * user, project, outcome and refusal that vary between seals.
 */
void device_advance(struct device *device, cJSON *statement, int64_t started_ms);

/* Appends the envelope of that statement. */
void device_seal(struct device *device, const cJSON *statement, struct buffer *envelope);

/* These end the program on a failure, or on anything but a number within bounds. */
void must(int result, const struct error *error);
size_t number_argument(const char *text, size_t minimum, size_t maximum);
