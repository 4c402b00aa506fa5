#include "policyd/store/database.h"

#include "common/base/file.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

#define SQLITE_SCHEME "sqlite:"
#define DURABLE "PRAGMA synchronous = FULL"

enum { BUSY_TIMEOUT_MS = 5000 };

struct prepared {
    const char *sql;
    sqlite3_stmt *statement;
};

struct database {
    pthread_mutex_t mutex; /* Recursive: a transaction holds it from its start to its end. */
    sqlite3 *connection;
    struct prepared *prepared;
    size_t prepared_count;
};

static int fail(const struct database *database, struct error *error)
{
    return error_set(error, "database: %s", sqlite3_errmsg(database->connection));
}

int database_open(const char *url, struct database **database, struct error *error)
{
    if (!text_starts_with(url, SQLITE_SCHEME) || url[strlen(SQLITE_SCHEME)] == '\0') {
        return error_set(error, "this version takes only a database URL of the form sqlite:PATH");
    }
    /* Made here first, so that it and its journals are private whatever the umask. */
    const char *path = url + strlen(SQLITE_SCHEME);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0) {
        return error_errno(error, "cannot open %s", path);
    }
    fd_close(&fd);

    AUTO_DATABASE struct database *opened = xmalloc(sizeof(*opened));
    opened->mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    if (sqlite3_open_v2(path, &opened->connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK ||
        sqlite3_busy_timeout(opened->connection, BUSY_TIMEOUT_MS) != SQLITE_OK ||
        database_run_script(opened, "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; " DURABLE,
                            error) < 0) {
        return error_set(error, "cannot open %s: %s", path, sqlite3_errmsg(opened->connection));
    }
    *database = STEAL(opened);
    return 0;
}

void database_close(struct database **database)
{
    struct database *closing = STEAL(*database);
    if (closing == NULL) {
        return;
    }
    for (size_t index = 0; index < closing->prepared_count; index++) {
        sqlite3_finalize(closing->prepared[index].statement);
    }
    sqlite3_close(closing->connection);
    pthread_mutex_destroy(&closing->mutex);
    free(closing->prepared);
    free(closing);
}

static sqlite3_stmt *prepare(struct database *database, const char *sql)
{
    for (size_t index = 0; index < database->prepared_count; index++) {
        if (database->prepared[index].sql == sql) {
            return database->prepared[index].statement;
        }
    }
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v3(database->connection, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement,
                           NULL) == SQLITE_OK) {
        *ARRAY_PUSH(database->prepared, database->prepared_count) =
            (struct prepared){sql, statement};
    }
    return statement;
}

/* To SQLite, $1 is a name, and its position is wherever it first appears. */
static int bind_values(sqlite3_stmt *statement, const struct sql_value *values)
{
    int code = SQLITE_OK;
    for (size_t index = 0; values != NULL && values[index].kind != SQL_KIND_END; index++) {
        AUTO_FREE char *name = xasprintf("$%zu", index + 1);
        int position = sqlite3_bind_parameter_index(statement, name);
        code = values[index].kind == SQL_KIND_TEXT
                   ? sqlite3_bind_text(statement, position, values[index].text, -1, SQLITE_STATIC)
                   : sqlite3_bind_int64(statement, position, values[index].integer);
        if (code != SQLITE_OK) {
            break;
        }
    }
    return code;
}

static cJSON *read_row(sqlite3_stmt *statement)
{
    cJSON *row = json_object();
    for (int column = 0; column < sqlite3_column_count(statement); column++) {
        const char *name = sqlite3_column_name(statement, column);
        if (sqlite3_column_type(statement, column) == SQLITE_INTEGER) {
            json_set_integer(row, name, sqlite3_column_int64(statement, column));
        } else {
            json_set_string(row, name, (const char *)sqlite3_column_text(statement, column));
        }
    }
    return row;
}

static int execute(struct database *database, const char *sql, const struct sql_value *values,
                   cJSON *rows, struct error *error)
{
    sqlite3_stmt *statement = prepare(database, sql);
    if (statement == NULL) {
        return fail(database, error);
    }
    int code = bind_values(statement, values);
    if (code == SQLITE_OK) {
        while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
            json_push(rows, read_row(statement));
        }
    }
    int result = code == SQLITE_DONE ? 0 : fail(database, error);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return result;
}

int database_rows(struct database *database, const char *sql, const struct sql_value *values,
                  cJSON **rows, struct error *error)
{
    AUTO_JSON cJSON *found = json_array();
    pthread_mutex_lock(&database->mutex);
    int result = execute(database, sql, values, found, error);
    pthread_mutex_unlock(&database->mutex);
    if (result == 0) {
        *rows = STEAL(found);
    }
    return result;
}

int database_row(struct database *database, const char *sql, const struct sql_value *values,
                 cJSON **row, struct error *error)
{
    AUTO_JSON cJSON *rows = NULL;
    if (database_rows(database, sql, values, &rows, error) < 0) {
        return -1;
    }
    *row = cJSON_DetachItemFromArray(rows, 0);
    return 0;
}

int database_run(struct database *database, const char *sql, const struct sql_value *values,
                 struct error *error)
{
    AUTO_JSON cJSON *rows = NULL;
    return database_rows(database, sql, values, &rows, error);
}

int database_run_lazily(struct database *database, const char *sql, const struct sql_value *values,
                        struct error *error)
{
    pthread_mutex_lock(&database->mutex);
    int result = database_run_script(database, "PRAGMA synchronous = NORMAL", error);
    if (result == 0) {
        result = database_run(database, sql, values, error);
    }
    if (database_run_script(database, DURABLE, error) < 0) {
        abort(); /* Going on would acknowledge seals that are not on disk. */
    }
    pthread_mutex_unlock(&database->mutex);
    return result;
}

int database_run_script(struct database *database, const char *script, struct error *error)
{
    pthread_mutex_lock(&database->mutex);
    int code = sqlite3_exec(database->connection, script, NULL, NULL, NULL);
    int result = code == SQLITE_OK ? 0 : fail(database, error);
    pthread_mutex_unlock(&database->mutex);
    return result;
}

int database_begin(struct database *database, struct error *error)
{
    pthread_mutex_lock(&database->mutex);
    if (database_run(database, "BEGIN IMMEDIATE", NULL, error) < 0) {
        pthread_mutex_unlock(&database->mutex);
        return -1;
    }
    return 0;
}

int database_end(struct database *database, int result, struct error *error)
{
    if (result == 0) {
        result = database_run(database, "COMMIT", NULL, error);
    }
    if (result < 0) {
        struct error already_ended = {0};
        database_run(database, "ROLLBACK", NULL, &already_ended);
    }
    pthread_mutex_unlock(&database->mutex);
    return result;
}
