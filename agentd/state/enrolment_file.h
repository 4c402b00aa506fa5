/* enrolment.json: what a device learnt when it enrolled. It is written once.
 * pins.json, if there is one, holds the server's TLS pins as they have since become. */
#pragma once

#include "common/http/api.h"
#include "common/tuf/enrolment.h"

#define ENROLMENT_FILE "enrolment.json"

struct enrolment_file {
    cJSON *stored;
    struct api_address address;
    struct enrolment enrolment;
    const char *root; /* The text of the root that the invite pinned. */
};

/* `error->number` is ENOENT if the directory is not enrolled. */
int enrolment_file_load(const char *directory, struct enrolment_file *enrolled,
                        struct error *error);

/* Never replaces an enrolment. */
int enrolment_file_save(const char *directory, const struct api_address *address,
                        const cJSON *chain, const char *root, struct error *error);

/* Stores pins that replace those of the enrolment. */
int enrolment_file_save_pins(const char *directory, const struct api_address *address,
                             struct error *error);

void enrolment_file_finish(struct enrolment_file *enrolled);
