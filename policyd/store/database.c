#include "policyd/store/database.h"

#include "common/base/text.h"
#include "policyd/store/postgres.h"
#include "policyd/store/sqlite.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>

enum { RELISTEN_MS = 500 };

enum transaction { TRANSACTION_NONE, TRANSACTION_READING, TRANSACTION_WRITING };

/* One thread's use of the database. */
struct user {
    const struct engine *engine;
    void *connection; /* NULL until it is needed, and after it was lost. */
    enum transaction transaction;
    bool spoilt; /* A statement of the transaction failed. */
};

struct database {
    const struct engine *engine;
    char *url;
    pthread_key_t user;
    pthread_mutex_t
        writer; /* Our own writers queue here, which is fairer than any engine's lock. */
    void *listening;
};

static void disconnect(const struct engine *engine, void **connection)
{
    if (*connection != NULL) {
        engine->close(STEAL(*connection));
    }
}

static void release_user(void *opaque)
{
    struct user *user = opaque;
    if (user != NULL) {
        disconnect(user->engine, &user->connection);
        free(user);
    }
}

/* The calling thread's, connected. A transaction never moves to a new connection. */
static struct user *find_user(struct database *database, struct error *error)
{
    const struct engine *engine = database->engine;
    struct user *user = pthread_getspecific(database->user);
    if (user == NULL) {
        user = xmalloc(sizeof(*user));
        user->engine = engine;
        if (pthread_setspecific(database->user, user) != 0) {
            abort(); /* Out of memory. */
        }
    }
    if (user->connection != NULL && user->transaction == TRANSACTION_NONE &&
        !engine->is_alive(user->connection)) {
        disconnect(engine, &user->connection);
    }
    if (user->connection == NULL && engine->connect(database->url, &user->connection, error) < 0) {
        return NULL;
    }
    return user;
}

bool database_is_shared(const char *url)
{
    return text_starts_with(url, "postgres://") || text_starts_with(url, "postgresql://");
}

int database_open(const char *url, struct database **database, struct error *error)
{
    if (!database_is_shared(url) &&
        (!text_starts_with(url, SQLITE_SCHEME) || text_equal(url, SQLITE_SCHEME))) {
        return error_set(error, "a database URL is sqlite:PATH or postgres://USER@HOST/NAME");
    }
    pthread_key_t key;
    if (pthread_key_create(&key, release_user) != 0) {
        return error_set(error, "too many databases are open");
    }
    AUTO_DATABASE struct database *opened = xmalloc(sizeof(*opened));
    opened->engine = database_is_shared(url) ? &postgres_engine : &sqlite_engine;
    opened->url = xstrdup(url);
    opened->user = key;
    pthread_mutex_init(&opened->writer, NULL);
    if (find_user(opened, error) == NULL) {
        return -1;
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
    disconnect(closing->engine, &closing->listening);
    release_user(pthread_getspecific(closing->user));
    pthread_key_delete(closing->user);
    pthread_mutex_destroy(&closing->writer);
    free(closing->url);
    free(closing);
}

const char *database_text_type(const struct database *database)
{
    return database->engine->text_type;
}

int database_each(struct database *database, const char *sql, const struct sql_value *values,
                  row_visitor *visit, void *context, struct error *error)
{
    struct user *user = find_user(database, error);
    if (user == NULL) {
        return -1;
    }
    int result = database->engine->execute(user->connection, sql, values, visit, context, error);
    user->spoilt |= result < 0;
    return result;
}

static int collect_row(cJSON *row, void *rows, struct error *error)
{
    (void)error;
    json_push(rows, row);
    return 0;
}

int database_rows(struct database *database, const char *sql, const struct sql_value *values,
                  cJSON **rows, struct error *error)
{
    AUTO_JSON cJSON *found = json_array();
    if (database_each(database, sql, values, collect_row, found, error) < 0) {
        return -1;
    }
    *rows = STEAL(found);
    return 0;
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
    const struct engine *engine = database->engine;
    if (engine->lazy == NULL) {
        return database_run(database, sql, values, error);
    }
    if (database_run_script(database, engine->lazy, error) < 0) {
        return -1;
    }
    pthread_mutex_lock(&database->writer);
    int result = database_run(database, sql, values, error);
    pthread_mutex_unlock(&database->writer);
    if (database_run_script(database, engine->durable, error) < 0) {
        /* Going on with this connection would acknowledge seals that are not on disk. */
        struct user *user = pthread_getspecific(database->user);
        disconnect(engine, &user->connection);
    }
    return result;
}

int database_run_script(struct database *database, const char *script, struct error *error)
{
    struct user *user = find_user(database, error);
    if (user == NULL) {
        return -1;
    }
    int result = database->engine->run_script(user->connection, script, error);
    user->spoilt |= result < 0;
    return result;
}

static int begin(struct database *database, enum transaction kind, struct error *error)
{
    const struct engine *engine = database->engine;
    struct user *user = find_user(database, error);
    if (user == NULL) {
        return -1;
    }
    bool writes = kind == TRANSACTION_WRITING;
    if (writes) {
        pthread_mutex_lock(&database->writer);
    }
    user->transaction = kind;
    user->spoilt = false;
    const char *script = writes ? engine->begin_writing : engine->begin_reading;
    if (engine->run_script(user->connection, script, error) < 0) {
        return database_end(database, -1, error);
    }
    return 0;
}

int database_begin(struct database *database, struct error *error)
{
    return begin(database, TRANSACTION_WRITING, error);
}

int database_begin_reading(struct database *database, struct error *error)
{
    return begin(database, TRANSACTION_READING, error);
}

int database_end(struct database *database, int result, struct error *error)
{
    struct user *user = pthread_getspecific(database->user);
    if (result == 0 && user->spoilt) {
        result = error_set(error, "database: a statement of the transaction failed");
    }
    if (result == 0) {
        result = database_run_script(database, "COMMIT", error);
    }
    if (result < 0) {
        struct error already_ended = {0};
        database_run_script(database, "ROLLBACK", &already_ended);
    }
    if (user->transaction == TRANSACTION_WRITING) {
        pthread_mutex_unlock(&database->writer);
    }
    user->transaction = TRANSACTION_NONE;
    return result;
}

int database_notify(struct database *database, struct error *error)
{
    const char *script = database->engine->notify;
    return script != NULL ? database_run_script(database, script, error) : 0;
}

void database_await_notice(struct database *database, int stop_fd, int timeout_ms)
{
    const struct engine *engine = database->engine;
    struct pollfd stop = {.fd = stop_fd, .events = POLLIN};
    struct error ignored = {0}; /* The caller's next statement meets the same fault. */
    if (engine->listen == NULL) {
        poll(&stop, 1, timeout_ms);
    } else if (database->listening != NULL) {
        if (!engine->await_notice(database->listening, stop_fd, timeout_ms)) {
            disconnect(engine, &database->listening);
        }
    } else if (engine->connect(database->url, &database->listening, &ignored) < 0 ||
               engine->run_script(database->listening, engine->listen, &ignored) < 0) {
        disconnect(engine, &database->listening);
        poll(&stop, 1, RELISTEN_MS);
    }
}
