/*
 * SQL, without a particular engine. Statements keep to what SQLite and PostgreSQL share, number
 * their parameters $1, $2, ..., and are string literals, because they are cached by address. Any
 * thread may call any function.
 */
#pragma once

#include "common/base/json.h"

struct database;

#define AUTO_DATABASE CLEANUP(database_close)

struct sql_value {
    enum { SQL_KIND_END, SQL_KIND_TEXT, SQL_KIND_INTEGER } kind;
    const char *text; /* NULL is SQL's NULL. */
    int64_t integer;
};

#define SQL_TEXT(value) ((struct sql_value){.kind = SQL_KIND_TEXT, .text = (value)})
#define SQL_INTEGER(value) ((struct sql_value){.kind = SQL_KIND_INTEGER, .integer = (value)})
#define SQL_VALUES(...) ((const struct sql_value[]){__VA_ARGS__, {.kind = SQL_KIND_END}})

/* Opens, or makes, the database at "sqlite:PATH". */
int database_open(const char *url, struct database **database, struct error *error);

/* Closes `*database` and sets it to NULL. */
void database_close(struct database **database);

/* Runs one statement. `values` may be NULL. Outside a transaction it is durable on return. */
int database_run(struct database *database, const char *sql, const struct sql_value *values,
                 struct error *error);

/* For a frequent write that a power cut may lose. Not for use in a transaction. */
int database_run_lazily(struct database *database, const char *sql, const struct sql_value *values,
                        struct error *error);

/* Runs several statements that have no parameters. */
int database_run_script(struct database *database, const char *script, struct error *error);

/* Gives an array with an object for each row, keyed by column name. */
int database_rows(struct database *database, const char *sql, const struct sql_value *values,
                  cJSON **rows, struct error *error);

/* Gives the first row, or NULL if there is none. */
int database_row(struct database *database, const char *sql, const struct sql_value *values,
                 cJSON **row, struct error *error);

/* Starts a transaction that excludes every other writer. */
int database_begin(struct database *database, struct error *error);

/* Commits durably if `result` is 0 and otherwise rolls back. Returns the outcome of both. */
int database_end(struct database *database, int result, struct error *error);
