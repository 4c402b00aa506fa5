/* Commands that print one of the server's paged lists. */
#pragma once

#include "common/cli/command.h"

/* --json. */
extern const struct cli_option listing_options[];

/* A NULL heading ends a table. */
struct listing_column {
    const char *heading;
    const char *field;
};

/* Fetches every page. Prints the items as JSON or in columns, or else `if_empty` on stderr. */
int listing_run(const struct cli_call *call, const char *path, const struct listing_column *columns,
                const char *if_empty, struct error *error);
