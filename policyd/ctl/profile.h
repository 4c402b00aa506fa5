/*
 * An administrator's directory: profile.json (the server's address and pins), root.json, token, the
 * signing keys, and seen.json (every root, and the highest release seen from here). Flags can stand
 * in for it.
 */
#pragma once

#include "common/cli/command.h"
#include "common/http/api.h"
#include "common/tuf/client.h"
#include "policyd/ctl/keyring.h"

#define PROFILE_FILE "profile.json"
#define PROFILE_ROOT_FILE "root.json"
#define PROFILE_TOKEN_FILE "token"
#define PROFILE_ROOT_KEY "root.pem"
#define PROFILE_TARGETS_KEY "targets.pem"
#define PROFILE_ENROLMENT_KEY "enrolment.pem"

#define PROFILE_ROOT_LIFETIME "3650d"

/* clang-format off */
#define PROFILE_CONFIG_OPTION \
    {.name = "config", .value = "DIR", .help = "keys and settings; default ~/.config/chock/admin"}
/* clang-format on */

enum { PROFILE_VERSION = 1 };

/* --config DIR and the flags that stand in for its files, for every command that uses a profile. */
extern const struct cli_option profile_options[];

struct profile {
    const struct cli_call *call;
    char *directory;
    cJSON *seen; /* NULL under --root, when nothing is remembered. */
    struct api_address address;
    struct buffer token;
    struct tuf_roots roots;
    struct api api;
    int64_t server_release; /* These two are set by a fetch. */
    bool server_lacks_root;
};

#define AUTO_PROFILE CLEANUP(profile_finish)

int profile_directory(const struct cli_call *call, char **directory, struct error *error);

/* The caller finishes `profile` either way, and must not move it. */
int profile_open(const struct cli_call *call, struct profile *profile, struct error *error);

/* As profile_open, with no server and no token. */
int profile_open_offline(const struct cli_call *call, struct profile *profile, struct error *error);
void profile_finish(struct profile *profile);

int profile_read_token(const char *directory, struct buffer *token, struct error *error);

/* Loads an enrolment key that `release` names. The command must have KEYRING_OPTIONS. */
int profile_load_enrolment_key(const struct profile *profile, const struct tuf_release *release,
                               struct signer **signer, struct error *error);

/* Pins the root in a file, however an editor has saved it. */
int profile_pin_root(const char *path, struct tuf_roots *roots, struct error *error);

/*
 * Fetches the current release and verifies it, all but its expiry, which only a new release cures.
 * `release` is left empty if nothing is published.
 */
int profile_fetch(struct profile *profile, struct tuf_release *release, struct error *error);

/* As profile_fetch, but gives the highest release seen from here if the server has lost it. */
int profile_fetch_latest(struct profile *profile, struct tuf_release *release, struct error *error);

/* Adds the verified ceilings of any release, whose number is given as text. */
int profile_fetch_ceilings(struct profile *profile, const char *number,
                           struct tuf_ceilings *ceilings, struct error *error);

/* The highest release that was ever fetched or published from here. */
int64_t profile_highest_release(const struct profile *profile);

/* Stores the roots, and the release if it is the highest, or warns that it cannot. */
void profile_remember(struct profile *profile, const struct tuf_release *release);

/* Reads a duration option as a time from now, or takes `fallback` if it was not given. */
int profile_expiry(const struct cli_call *call, const char *fallback, int64_t *expires_ms,
                   struct error *error);
