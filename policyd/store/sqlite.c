#include "policyd/store/sqlite.h"

#include "common/base/file.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

#define DURABLE "PRAGMA synchronous = FULL"

/* A page of an index that changes many times between checkpoints is copied back only once. */
#define LONG_JOURNAL "PRAGMA wal_autocheckpoint = 8192; "

/*
 * A group of full batches must fit in the cache, here in KiB, or its pages are written and read
 * back many times. And each insert's own undo journal would otherwise go to a temporary file.
 */
#define IN_MEMORY "PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY; "

enum { BUSY_TIMEOUT_MS = 5000 };

struct connection {
    sqlite3 *handle;
    sqlite3_stmt **prepared;
    size_t prepared_count;
};

static int fail(const struct connection *connection, struct error *error)
{
    error_set(error, "database: %s", sqlite3_errmsg(connection->handle));
    error->kind = sqlite3_errcode(connection->handle) == SQLITE_BUSY ? ERROR_DATABASE_UNAVAILABLE
                                                                     : ERROR_OTHER;
    return -1;
}

static int run_script(void *opaque, const char *script, struct error *error)
{
    struct connection *connection = opaque;
    int code = sqlite3_exec(connection->handle, script, NULL, NULL, NULL);
    return code == SQLITE_OK ? 0 : fail(connection, error);
}

static void close_connection(void *opaque)
{
    struct connection *connection = opaque;
    for (size_t index = 0; index < connection->prepared_count; index++) {
        sqlite3_finalize(connection->prepared[index]);
    }
    sqlite3_close(connection->handle);
    free((void *)connection->prepared);
    free(connection);
}

/*
 * Makes the file, so that it and its journals are private whatever the umask. An existing one is
 * not opened: closing it would drop the locks of this process's other connections.
 */
static int make_private(const char *path, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 || errno == EEXIST ? 0 : error_errno(error, "cannot open %s", path);
}

static int open_connection(const char *url, void **opened, struct error *error)
{
    const char *path = url + strlen(SQLITE_SCHEME);
    if (make_private(path, error) < 0) {
        return -1;
    }
    struct connection *connection = xmalloc(sizeof(*connection));
    if (sqlite3_open_v2(path, &connection->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK ||
        sqlite3_busy_timeout(connection->handle, BUSY_TIMEOUT_MS) != SQLITE_OK ||
        run_script(
            connection,
            "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; " LONG_JOURNAL IN_MEMORY DURABLE,
            error) < 0) {
        error_set(error, "cannot open %s: %s", path, sqlite3_errmsg(connection->handle));
        close_connection(connection);
        return -1;
    }
    *opened = connection;
    return 0;
}

/* One that a failed rollback left in its transaction is not. */
static bool is_alive(void *opaque)
{
    const struct connection *connection = opaque;
    return sqlite3_get_autocommit(connection->handle) != 0;
}

static sqlite3_stmt *prepare(struct connection *connection, const char *sql)
{
    for (size_t index = 0; index < connection->prepared_count; index++) {
        if (text_equal(sqlite3_sql(connection->prepared[index]), sql)) {
            return connection->prepared[index];
        }
    }
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v3(connection->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement,
                           NULL) == SQLITE_OK) {
        *ARRAY_PUSH(connection->prepared, connection->prepared_count) = statement;
    }
    return statement;
}

/* To SQLite, $1 is a name, and its position is wherever it first appears: mostly in order. */
static int find_parameter(sqlite3_stmt *statement, size_t number)
{
    const char *expected = sqlite3_bind_parameter_name(statement, (int)number);
    uint64_t found = 0;
    if (expected != NULL && text_parse_unsigned(expected + 1, number, &found) && found == number) {
        return (int)number;
    }
    AUTO_FREE char *name = xasprintf("$%zu", number);
    return sqlite3_bind_parameter_index(statement, name);
}

static int bind_values(sqlite3_stmt *statement, const struct sql_value *values)
{
    int code = SQLITE_OK;
    for (size_t index = 0; values != NULL && values[index].kind != SQL_KIND_END; index++) {
        int position = find_parameter(statement, index + 1);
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

static int execute(void *opaque, const char *sql, const struct sql_value *values,
                   row_visitor *visit, void *context, struct error *error)
{
    struct connection *connection = opaque;
    sqlite3_stmt *statement = prepare(connection, sql);
    if (statement == NULL) {
        return fail(connection, error);
    }
    int result = 0;
    int code = bind_values(statement, values);
    if (code == SQLITE_OK) {
        while (result == 0 && (code = sqlite3_step(statement)) == SQLITE_ROW) {
            result = visit(read_row(statement), context, error);
        }
    }
    if (result == 0 && code != SQLITE_DONE) {
        result = fail(connection, error);
    }
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return result;
}

const struct engine sqlite_engine = {
    .begin_writing = "BEGIN IMMEDIATE",
    .begin_reading = "BEGIN",
    .lazy = "PRAGMA synchronous = NORMAL",
    .durable = DURABLE,
    .text_type = "TEXT",
    .connect = open_connection,
    .close = close_connection,
    .is_alive = is_alive,
    .execute = execute,
    .run_script = run_script,
};
