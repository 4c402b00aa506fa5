/* Commands that print one of the server's paged lists. */
#pragma once

#include "common/cli/command.h"
#include "common/http/api.h"

/* --json. */
extern const struct cli_option listing_options[];

/* A NULL heading ends a table. */
struct listing_column {
    const char *heading;
    const char *field;
};

/* Appends the items of every page to the array `all`. `path` may have a query. */
int listing_fetch(const struct api *api, const char *path, cJSON *all, struct error *error);

/* Fetches every page. Prints the items as JSON or in columns, or else `if_empty` on stderr. */
int listing_run(const struct cli_call *call, const char *path, const struct listing_column *columns,
                const char *if_empty, struct error *error);

/* Sends one change to a list, such as a revocation. */
int listing_post(const struct cli_call *call, const char *path, const cJSON *body,
                 struct error *error);
