#include "policyd/store/postgres.h"

#include "common/base/text.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

/* A replica that freezes in a transaction loses the lock before the others give up waiting. */
#define SESSION_SETTINGS                                                                  \
    "SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '15s';"          \
    "SET statement_timeout = '30s'; SELECT set_config('synchronous_commit', 'on', false)" \
    " WHERE current_setting('synchronous_commit') = 'off'"

#define WRITERS_LOCK "426969867115" /* "chock" in ASCII. */

/* From pg_type, where they never change. */
enum {
    TYPE_UNKNOWN = 0,
    TYPE_BIGINT = 20,
    TYPE_INTEGER = 23,
    TYPE_TEXT = 25,
    TYPE_NUMERIC = 1700,
};

enum { MAX_PARAMETERS = 32 };

static void release_result(PGresult **result)
{
    PQclear(*result);
}

/* The classes of SQLSTATE for connections, resources, locks and an operator's intervention. */
static bool is_passing(const char *state)
{
    return state == NULL || text_starts_with(state, "08") || text_starts_with(state, "53") ||
           text_starts_with(state, "57") || text_equal(state, "55P03") ||
           text_starts_with(state, "25");
}

static int fail(PGconn *connection, const PGresult *result, struct error *error)
{
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    message = message != NULL ? message : PQerrorMessage(connection);
    error_set(error, "database: %.*s", (int)strcspn(message, "\n"), message);
    bool passing = is_passing(PQresultErrorField(result, PG_DIAG_SQLSTATE));
    error->number = passing ? DATABASE_UNAVAILABLE : 0;
    return -1;
}

static bool succeeded(const PGresult *result)
{
    ExecStatusType status = PQresultStatus(result);
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_SINGLE_TUPLE;
}

static int run_script(void *connection, const char *script, struct error *error)
{
    CLEANUP(release_result) PGresult *result = PQexec(connection, script);
    return succeeded(result) ? 0 : fail(connection, result, error);
}

static void close_connection(void *connection)
{
    PQfinish(connection);
}

static void ignore_notice(void *context, const char *message)
{
    (void)context;
    (void)message;
}

/*
 * libpq quotes a URL that it cannot parse, and takes the rest of a password with a bare '@' or '/'
 * for a host or a port, which it quotes too.
 */
static int check_url(const char *url, struct error *error)
{
    const char *authority = strstr(url, "://") + strlen("://");
    const char *at = strrchr(authority, '@');
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    bool parsed = options != NULL;
    PQconninfoFree(options);
    if (!parsed || (at != NULL && at != authority + strcspn(authority, "@/?"))) {
        return error_set(error, "the database URL is malformed: expected "
                                "postgres://USER@HOST:PORT/NAME, with any @ / ? %% or space within "
                                "a part percent-encoded");
    }
    return 0;
}

static int open_connection(const char *url, void **opened, struct error *error)
{
    if (check_url(url, error) < 0) {
        return -1;
    }
    /* The URL overrides those before it. */
    const char *const names[] = {
        "fallback_application_name", "connect_timeout", "keepalives_idle", "keepalives_interval",
        "tcp_user_timeout",          "dbname",          "client_encoding", NULL,
    };
    const char *const values[] = {"chock-policyd", "5", "10", "5", "20000", url, "UTF8", NULL};
    PGconn *connection = memory_required(PQconnectdbParams(names, values, 1));
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    int result = PQstatus(connection) == CONNECTION_OK
                     ? run_script(connection, SESSION_SETTINGS, error)
                     : fail(connection, NULL, error);
    if (result < 0) {
        PQfinish(connection);
        return -1;
    }
    *opened = connection;
    return 0;
}

/* All that the server says to an idle connection is goodbye. */
static bool is_alive(void *connection)
{
    struct pollfd waiting = {.fd = PQsocket(connection), .events = POLLIN};
    return PQtransactionStatus(connection) == PQTRANS_IDLE && poll(&waiting, 1, 0) == 0;
}

static bool send_statement(PGconn *connection, const char *sql, const struct sql_value *values)
{
    AUTO_STRINGS struct strings numbers = {0};
    Oid types[MAX_PARAMETERS] = {0};
    const char *texts[MAX_PARAMETERS] = {0};
    int count = 0;
    for (; values != NULL && count < MAX_PARAMETERS && values[count].kind != SQL_KIND_END;
         count++) {
        if (values[count].kind == SQL_KIND_INTEGER) {
            strings_addf(&numbers, "%" PRId64, values[count].integer);
            texts[count] = numbers.items[numbers.count - 1];
            types[count] = TYPE_BIGINT;
        } else {
            texts[count] = values[count].text;
            types[count] = texts[count] != NULL ? TYPE_TEXT : TYPE_UNKNOWN;
        }
    }
    return PQsendQueryParams(connection, sql, count, types, texts, NULL, NULL, 0) == 1 &&
           PQsetSingleRowMode(connection) == 1;
}

static cJSON *read_row(const PGresult *result)
{
    cJSON *row = json_object();
    for (int column = 0; column < PQnfields(result); column++) {
        const char *name = PQfname(result, column);
        const char *text = PQgetisnull(result, 0, column) ? NULL : PQgetvalue(result, 0, column);
        Oid type = PQftype(result, column);
        if (text != NULL && (type == TYPE_BIGINT || type == TYPE_INTEGER || type == TYPE_NUMERIC)) {
            json_set_integer(row, name, strtoll(text, NULL, 10));
        } else {
            json_set_string(row, name, text);
        }
    }
    return row;
}

static int execute(void *connection, const char *sql, const struct sql_value *values,
                   row_visitor *visit, void *context, struct error *error)
{
    if (!send_statement(connection, sql, values)) {
        return fail(connection, NULL, error);
    }
    int outcome = 0;
    PGresult *result = NULL;
    while ((result = PQgetResult(connection)) != NULL) {
        if (outcome == 0 && !succeeded(result)) {
            outcome = fail(connection, result, error);
        } else if (outcome == 0 && PQntuples(result) > 0) {
            outcome = visit(read_row(result), context, error);
        }
        PQclear(result);
    }
    return outcome;
}

static bool take_notices(PGconn *connection)
{
    bool any = false;
    PGnotify *notice = NULL;
    while ((notice = PQnotifies(connection)) != NULL) {
        PQfreemem(notice);
        any = true;
    }
    return any;
}

static bool await_notice(void *connection, int stop_fd, int timeout_ms)
{
    if (take_notices(connection)) {
        return true;
    }
    struct pollfd waiting[] = {{.fd = PQsocket(connection), .events = POLLIN},
                               {.fd = stop_fd, .events = POLLIN}};
    poll(waiting, ARRAY_LENGTH(waiting), timeout_ms);
    bool alive = PQconsumeInput(connection) == 1;
    take_notices(connection);
    return alive;
}

const struct engine postgres_engine = {
    .begin_writing = "BEGIN ISOLATION LEVEL READ COMMITTED;"
                     "SELECT pg_advisory_xact_lock(" WRITERS_LOCK ")",
    .begin_reading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
                     "SET LOCAL statement_timeout = 0",
    .notify = "NOTIFY chock",
    .listen = "LISTEN chock",
    .text_type = "TEXT COLLATE \"C\"",
    .connect = open_connection,
    .close = close_connection,
    .is_alive = is_alive,
    .execute = execute,
    .run_script = run_script,
    .await_notice = await_notice,
};
