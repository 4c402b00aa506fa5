/* What the libFuzzer targets share. Each NAME_fuzz.c defines fuzz_one. */
#pragma once

#include "common/tuf/metadata.h"

#define FUZZ_LATER_MS INT64_C(4000000000000)

/* The target. `bytes` has no terminator, so that reading past it is caught. */
void fuzz_one(const char *bytes, size_t length);

/* Aborts, naming the invariant that an input broke. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* An error that no one reads. */
#define IGNORED (&(struct error){0})

/* NULL unless the bytes are JSON. */
cJSON *fuzz_json(const char *bytes, size_t length);

/* Whether two values print alike. */
bool fuzz_same_json(const cJSON *left, const cJSON *right);

/* The key whose seed is all zeros, with which targets sign their input to get past verification. */
const struct signer *fuzz_signer(void);

/* A root that gives every role to that key. */
const struct tuf_metadata *fuzz_root(void);

/* Adds a metadata file to a set, with honest ones above it. */
void fuzz_serve(const struct tuf_metadata *metadata, cJSON *files);

/* A descriptor from which to read these bytes. */
int fuzz_file(const char *bytes, size_t length);

/* An empty directory, the same one each time. */
const char *fuzz_directory(void);

/*
 * Makes a channel on which ends[0] receives each of the first 64 lines as a message, and then the
 * end of the stream. A line that starts with '!' is sent without a frame.
 */
void fuzz_channel(const char *bytes, size_t length, int ends[2]);
