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

struct listing {
    const char *path; /* It may have a query. */
    bool descends;    /* The query asks for the newest first. */
    uint64_t limit;   /* The most items to take; 0 for all. */
    const struct listing_column *columns;
    const char *if_empty;
};

/* Adds a parameter to the query of `path`, unless `value` is NULL. */
void listing_add_parameter(struct buffer *path, const char *name, const char *value);

/* Shows each item to `visit`, holding one page at a time. */
int listing_each(const struct api *api, const struct listing *listing,
                 void (*visit)(const cJSON *item, void *context), void *context,
                 struct error *error);

/* Appends the items of every page to the array `all`. `path` may have a query. */
int listing_fetch(const struct api *api, const char *path, cJSON *all, struct error *error);

/* Prints the items as JSON or in columns, or else `if_empty` on stderr. */
int listing_print(const struct cli_call *call, const struct listing *listing, struct error *error);

/* As listing_print, for a whole list in the server's order. */
int listing_run(const struct cli_call *call, const char *path, const struct listing_column *columns,
                const char *if_empty, struct error *error);

/* Sends one change to a list, such as a revocation. */
int listing_post(const struct cli_call *call, const char *path, const cJSON *body,
                 struct error *error);
