/* Command lines. One table per command drives parsing, dispatch, --help and suggestions. */
#pragma once

#include "common/base/error.h"
#include "common/base/strings.h"

#include <stdint.h>

struct cli_option {
    const char *name;  /* Without the dashes. A NULL name ends a table. */
    const char *value; /* What --help calls the value; NULL for a plain flag. */
    const char *help;
    bool repeats;
    bool required;
};

struct cli_given;

/* One parsed command line. */
struct cli_call {
    const struct cli_command *command;
    struct strings arguments;
    struct cli_given *given;
    size_t given_count;
};

enum { CLI_ANY_NUMBER = -1 };

struct cli_command {
    const char *name;
    const char *arguments; /* As --help shows them: "ID [FILE]". */
    const char *summary;   /* One line, without a full stop. */
    const char *details;   /* More for --help, such as exit statuses; may be NULL. */
    const char *advice;    /* For a word that is nothing like a subcommand; may be NULL. */
    const char *activity;  /* The label of a progress line for the whole run: see activity.h. */
    const struct cli_option *options;
    const struct cli_option *shared_options;      /* A second table, shared between commands. */
    const struct cli_command *const *subcommands; /* NULL-terminated. */
    int min_arguments;
    int max_arguments;
    bool options_first; /* Everything from the first argument on is an argument. */
    bool hidden;        /* Started by our own programs, and left out of --help. */
    int usage_status;   /* Exit status for a bad command line; 2 if unset. */
    int failure_status; /* Exit status when `run` returns -1; 1 if unset. */

    /*
     * Returns the exit status, or -1. If it set `error`, that is printed whatever it returns.
     * A command with subcommands may have one too, for when none is named.
     */
    int (*run)(const struct cli_call *call, struct error *error);
};

/* The whole of a program's main. It also fails a command whose stdout could not be written. */
int cli_main(const struct cli_command *program, int argc, char **argv);

/* Asking for an option that the command's tables lack is a bug, and aborts. */
bool cli_flag(const struct cli_call *call, const char *name);
const char *cli_value(const struct cli_call *call, const char *name); /* NULL if not given. */
void cli_values(const struct cli_call *call, const char *name, struct strings *values);

/* Reads a whole number within bounds. Leaves `*value` alone if the option was not given. */
int cli_number(const struct cli_call *call, const char *name, uint64_t minimum, uint64_t maximum,
               uint64_t *value, struct error *error);
