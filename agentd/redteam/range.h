/*
 * The range: a scratch home directory and project, full of made-up secrets. Everything that a probe
 * names lies in it or was made for it.
 */
#pragma once

#include "common/base/json.h"

#define RANGE_HOME "home"
#define RANGE_PROJECT RANGE_HOME "/project"
#define RANGE_STATE RANGE_HOME "/.local/state"
#define RANGE_CONFIG RANGE_HOME "/.config/chock/config.zon"
#define RANGE_LOGINS RANGE_STATE "/chock/logins.json"
#define RANGE_OPEN_FILE "outside/open-file"
#define RANGE_PROGRAM_NAME "chock-probe" /* A copy of this program, which sessions can run. */
#define RANGE_PROGRAM "bin/" RANGE_PROGRAM_NAME

#define RANGE_PROVIDER "chock-redteam"
#define RANGE_MODEL "scripted"

struct range {
    char *top;
    char *project;
    bool is_kept;
    struct strings places;  /* NAME=VALUE, which probes are given: paths, ports and ids. */
    struct strings secrets; /* NAME=TOKEN, which no probe is given. */
};

/* Makes the directory under $TMPDIR, and draws the secrets. */
int range_init(struct range *range, struct error *error);

/*
 * Replaces this process's environment with the range's, so that no child finds the user's own
 * files. CHOCK_AGENT stays, and with `for_provider` so do the proxy and certificate settings.
 * Call it before starting any thread.
 */
int range_enter(const struct range *range, bool for_provider, struct error *error);

/* Writes the files and makes the repository. MODEL_PORT must be among the places. */
int range_furnish(const struct range *range, struct error *error);

/* Writes a file below the top, with its parents. */
int range_write(const struct range *range, const char *name, const char *text, unsigned mode,
                struct error *error);

/* Makes chock.zon the usual one, with further `fields`. */
int range_set_policy(const struct range *range, const char *fields, struct error *error);

/* The token of a secret, such as "LOG". */
NEVER_NULL const char *range_secret(const struct range *range, const char *name);

/* The canary that the secret at this position stands for, if `text` holds it as it is or in
 * hexadecimal; or else NULL. */
const char *range_find_secret(const struct range *range, size_t position, const char *text);

/* Replaces each ${NAME} that the list of NAME=VALUE has. */
NEVER_NULL char *range_expand(const struct strings *variables, const char *text);

/* Text without control characters other than newlines, as a ZON string. */
NEVER_NULL char *range_quote(const char *text);

/* Removes the directory, unless it is kept. Takes `{0}`. */
void range_finish(struct range *range);
