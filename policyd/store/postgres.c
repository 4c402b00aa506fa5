#include "policyd/store/postgres.h"

#include "common/base/text.h"

#include <inttypes.h>
#include <libpq-fe.h>
#include <poll.h>
#include <stdio.h>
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

enum { MAX_PARAMETERS = 32, MAX_PREPARED = 256, NAME_SIZE = 24 };

struct parameters {
    int count;
    Oid types[MAX_PARAMETERS];
    const char *texts[MAX_PARAMETERS];
};

struct prepared {
    char *sql;
    Oid types[MAX_PARAMETERS];
};

struct connection {
    PGconn *handle;
    struct prepared *prepared; /* Each is named by its index. */
    size_t prepared_count;
    bool outdated; /* A migration has changed what one of those returns. */
};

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
    error->kind = passing ? ERROR_DATABASE_UNAVAILABLE : ERROR_OTHER;
    return -1;
}

static bool succeeded(const PGresult *result)
{
    ExecStatusType status = PQresultStatus(result);
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_SINGLE_TUPLE;
}

static int run_script(void *opaque, const char *script, struct error *error)
{
    PGconn *connection = ((struct connection *)opaque)->handle;
    CLEANUP(release_result) PGresult *result = PQexec(connection, script);
    return succeeded(result) ? 0 : fail(connection, result, error);
}

static void close_connection(void *opaque)
{
    struct connection *connection = opaque;
    for (size_t index = 0; index < connection->prepared_count; index++) {
        free(connection->prepared[index].sql);
    }
    free(connection->prepared);
    PQfinish(connection->handle);
    free(connection);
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
    struct connection *connection = xmalloc(sizeof(*connection));
    connection->handle = memory_required(PQconnectdbParams(names, values, 1));
    PQsetNoticeProcessor(connection->handle, ignore_notice, NULL);
    int result = PQstatus(connection->handle) == CONNECTION_OK
                     ? run_script(connection, SESSION_SETTINGS, error)
                     : fail(connection->handle, NULL, error);
    if (result < 0) {
        close_connection(connection);
        return -1;
    }
    *opened = connection;
    return 0;
}

/* All that the server says to an idle connection is goodbye. */
static bool is_alive(void *opaque)
{
    const struct connection *connection = opaque;
    struct pollfd waiting = {.fd = PQsocket(connection->handle), .events = POLLIN};
    return !connection->outdated && PQtransactionStatus(connection->handle) == PQTRANS_IDLE &&
           poll(&waiting, 1, 0) == 0;
}

/* `numbers` owns the text of the integers. */
static void take_values(const struct sql_value *values, struct parameters *parameters,
                        struct strings *numbers)
{
    int count = 0;
    for (; values != NULL && count < MAX_PARAMETERS && values[count].kind != SQL_KIND_END;
         count++) {
        if (values[count].kind == SQL_KIND_INTEGER) {
            strings_addf(numbers, "%" PRId64, values[count].integer);
            parameters->texts[count] = numbers->items[numbers->count - 1];
            parameters->types[count] = TYPE_BIGINT;
        } else {
            parameters->texts[count] = values[count].text;
            parameters->types[count] = values[count].text != NULL ? TYPE_TEXT : TYPE_UNKNOWN;
        }
    }
    parameters->count = count;
}

/*
 * Names the prepared statement, or leaves `name` empty if it is to be planned anew. A list is,
 * since the best plan for one depends on its filters and its limit.
 */
static int prepare(struct connection *connection, const char *sql,
                   const struct parameters *parameters, char name[NAME_SIZE], struct error *error)
{
    size_t index = 0;
    while (index < connection->prepared_count &&
           (!text_equal(connection->prepared[index].sql, sql) ||
            memcmp(connection->prepared[index].types, parameters->types,
                   sizeof(parameters->types)) != 0)) {
        index++;
    }
    if (index == MAX_PREPARED || strstr(sql, " LIMIT $") != NULL) {
        return 0;
    }
    snprintf(name, NAME_SIZE, "s%zu", index);
    if (index < connection->prepared_count) {
        return 0;
    }
    CLEANUP(release_result)
    PGresult *result =
        PQprepare(connection->handle, name, sql, parameters->count, parameters->types);
    if (!succeeded(result)) {
        return fail(connection->handle, result, error);
    }
    struct prepared *added = ARRAY_PUSH(connection->prepared, connection->prepared_count);
    added->sql = xstrdup(sql);
    memcpy(added->types, parameters->types, sizeof(added->types));
    return 0;
}

static int send_statement(struct connection *connection, const char *sql,
                          const struct sql_value *values, struct error *error)
{
    AUTO_STRINGS struct strings numbers = {0};
    struct parameters given = {0};
    char name[NAME_SIZE] = "";
    take_values(values, &given, &numbers);
    if (prepare(connection, sql, &given, name, error) < 0) {
        return -1;
    }
    PGconn *handle = connection->handle;
    int sent =
        name[0] != '\0'
            ? PQsendQueryPrepared(handle, name, given.count, given.texts, NULL, NULL, 0)
            : PQsendQueryParams(handle, sql, given.count, given.types, given.texts, NULL, NULL, 0);
    return sent == 1 && PQsetSingleRowMode(handle) == 1 ? 0 : fail(handle, NULL, error);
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

static int execute(void *opaque, const char *sql, const struct sql_value *values,
                   row_visitor *visit, void *context, struct error *error)
{
    struct connection *connection = opaque;
    if (send_statement(connection, sql, values, error) < 0) {
        return -1;
    }
    int outcome = 0;
    PGresult *result = NULL;
    while ((result = PQgetResult(connection->handle)) != NULL) {
        if (outcome == 0 && !succeeded(result)) {
            outcome = fail(connection->handle, result, error);
            connection->outdated |=
                text_equal(PQresultErrorField(result, PG_DIAG_SQLSTATE), "0A000");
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

static bool await_notice(void *opaque, int stop_fd, int timeout_ms)
{
    PGconn *connection = ((struct connection *)opaque)->handle;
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
