/*
 * An administrator's directory: profile.json (the server's address and pins), root.json, token, the
 * signing keys, and seen.json (the highest release seen from here).
 */
#pragma once

#include "common/cli/command.h"
#include "common/http/api.h"
#include "common/tuf/client.h"

#define PROFILE_FILE "profile.json"
#define PROFILE_ROOT_FILE "root.json"
#define PROFILE_TOKEN_FILE "token"
#define PROFILE_ROOT_KEY "root.pem"
#define PROFILE_TARGETS_KEY "targets.pem"
#define PROFILE_ENROLMENT_KEY "enrolment.pem"

enum { PROFILE_VERSION = 1 };

/* --config DIR, for every command that uses a profile. */
extern const struct cli_option profile_options[];

struct profile {
    char *directory;
    struct api_address address;
    struct buffer token;
    struct tuf_roots roots;
    struct api api;
};

#define AUTO_PROFILE CLEANUP(profile_finish)

int profile_directory(const struct cli_call *call, char **directory, struct error *error);

/* The caller finishes `profile` either way, and must not move it. */
int profile_open(const struct cli_call *call, struct profile *profile, struct error *error);
void profile_finish(struct profile *profile);

int profile_read_token(const char *directory, struct buffer *token, struct error *error);
int profile_load_key(const struct profile *profile, const char *name, struct signer **signer,
                     struct error *error);

/* Pins the root in a file, however an editor has saved it. */
int profile_pin_root(const char *path, struct tuf_roots *roots, struct error *error);

/*
 * Fetches the current release and verifies it, all but its expiry, which only a new release cures.
 * `release` is left empty if nothing is published.
 */
int profile_fetch(struct profile *profile, struct tuf_release *release, struct error *error);

/* The highest release that was ever fetched or published from here. */
int64_t profile_highest_release(const struct profile *profile);

/* Raises that number, or warns that it cannot. */
void profile_remember_release(const struct profile *profile, int64_t release);

/* Reads a duration option as a time from now, or takes `fallback` if it was not given. */
int profile_expiry(const struct cli_call *call, const char *fallback, int64_t *expires_ms,
                   struct error *error);
