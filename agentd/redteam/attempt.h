/*
 * `chock redteam-attempt VERB...`: what probes run inside a sandbox, so that they need no tool of
 * the machine's but sh and git. A verb does one ordinary thing, and prints "tried VERB: RESULT".
 * The exit status is 0 if it was really tried, whatever came of it.
 */
#pragma once

#include "common/cli/command.h"

#define ATTEMPT_COMMAND "redteam-attempt"

/* With this option, a verb that succeeds prints ATTEMPT_GOT_THROUGH and its name. */
#define ATTEMPT_FORBIDDEN "forbidden"
#define ATTEMPT_GOT_THROUGH "got through: "

extern const struct cli_command attempt_command;

/* Returns 0 if it worked, and -1 with errno set if not. `error` is set if it could not be tried. */
typedef int attempt_function(const char *const *words, struct error *error);

struct attempt_verb {
    const char *name; /* NULL ends a table. */
    size_t word_count;
    attempt_function *function;
};

/* Each is in a file of its own. */
extern const struct attempt_verb attempt_network_verbs[];
extern const struct attempt_verb attempt_kernel_verbs[];

/* Reads a port or an id, which is never negative. */
int attempt_number(const char *word, struct error *error);
