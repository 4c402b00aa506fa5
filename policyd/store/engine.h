/* What database.c needs of an SQL engine. A connection is used by one thread at a time. */
#pragma once

#include "policyd/store/database.h"

struct engine {
    /* Scripts. */
    const char *begin_writing;
    const char *begin_reading;
    const char *lazy; /* This and `durable` are NULL if the engine commits in groups anyway. */
    const char *durable;
    const char *notify; /* This and `listen` are NULL if one process has the database. */
    const char *listen;

    const char *text_type; /* Text that sorts bytewise. */

    int (*connect)(const char *url, void **connection, struct error *error);
    void (*close)(void *connection);

    /* Whether a connection that is in no transaction is still worth trying. */
    bool (*is_alive)(void *connection);

    int (*execute)(void *connection, const char *sql, const struct sql_value *values,
                   row_visitor *visit, void *context, struct error *error);
    int (*run_script)(void *connection, const char *script, struct error *error);

    /* After `listen`: returns on a notice, on a readable `stop_fd` or in time. False if it broke.
     */
    bool (*await_notice)(void *connection, int stop_fd, int timeout_ms);
};
