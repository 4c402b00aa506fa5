#include "policyd/main/serve.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "policyd/api/claim.h"
#include "policyd/api/retention.h"
#include "policyd/console/site.h"
#include "policyd/http/diagnostics.h"
#include "policyd/http/dispatcher.h"
#include "policyd/http/listen_socket.h"
#include "policyd/http/listener.h"
#include "policyd/http/monitoring.h"
#include "policyd/http/throttle.h"
#include "policyd/log/log_key.h"
#include "policyd/main/routes.h"
#include "policyd/main/state_directory.h"
#include "policyd/releases/cache_sync.h"
#include "policyd/releases/repository_cache.h"
#include "policyd/store/group_commit.h"
#include "policyd/store/releases.h"
#include "policyd/store/schema.h"

#include <signal.h>
#include <stdlib.h>

#define DEFAULT_ADDRESS "127.0.0.1:8443"

enum {
    TICK_NS = 100 * 1000 * 1000,
    DEFAULT_RATE = 100,
    MAX_RATE = 1000000,
    DEFAULT_IDLE_S = 30,
    MAX_IDLE_S = 3600,
};

static void server_finish(struct server *server)
{
    thread_stop(&server->retention);
    cache_sync_release(&server->cache_sync);
    dispatcher_release(&server->dispatcher);
    metrics_release(&server->metrics);
    throttle_release(&server->throttle);
    group_commit_release(&server->intake);
    log_key_release(&server->log_key);
    repository_cache_release(&server->cache);
    signer_release(&server->snapshot_key);
    signer_release(&server->timestamp_key);
    database_close(&server->database);
}

/* Once a root names the keys, new ones would only sign what every device refuses. */
static int load_key(const struct server *server, const char *name, bool claimed,
                    struct signer **signer, struct error *error)
{
    AUTO_FREE char *path = path_join(server->directory, name);
    if (claimed && !file_exists(path)) {
        return error_set(error,
                         "the database holds a fleet, but %s is missing. Copy the .pem files from "
                         "another replica or a backup",
                         path);
    }
    return claimed ? signer_load(path, signer, error) : signer_load_or_create(path, signer, error);
}

static int open_server(struct server *server, const char *database_url, struct error *error)
{
    AUTO_FREE char *url = NULL;
    AUTO_JSON cJSON *roots = NULL;
    if (state_directory_database_url(server->directory, database_url, &url, error) < 0 ||
        database_open(url, &server->database, error) < 0 ||
        schema_migrate(server->database, error) < 0 ||
        store_list_roots(server->database, &roots, error) < 0) {
        return -1;
    }
    bool claimed = roots->child != NULL;
    server->cache = repository_cache_create();
    server->intake = group_commit_create(server->database);
    server->log_key = log_key_create();
    if (load_key(server, "snapshot.pem", claimed, &server->snapshot_key, error) < 0 ||
        load_key(server, "timestamp.pem", claimed, &server->timestamp_key, error) < 0 ||
        dispatcher_start(&server->dispatcher, error) < 0) {
        return -1;
    }
    server->metrics = metrics_create();
    return cache_sync_start(server, error);
}

static int check_options(const struct cli_call *call, struct error *error)
{
    if ((cli_value(call, "tls-cert") == NULL) != (cli_value(call, "tls-key") == NULL)) {
        return error_set(error, "--tls-cert and --tls-key go together");
    }
    const char *url = cli_value(call, "url");
    return url != NULL ? api_check_url(url, error) : 0;
}

static int read_limits(const struct cli_call *call, struct listener_limits *limits, uint64_t *rate,
                       struct error *error)
{
    if (cli_number(call, "connections", 16, LISTENER_MAX_CONNECTIONS, &limits->connections, error) <
            0 ||
        cli_number(call, "per-address", 1, LISTENER_MAX_CONNECTIONS, &limits->per_address, error) <
            0 ||
        cli_number(call, "idle", 1, MAX_IDLE_S, &limits->idle_s, error) < 0) {
        return -1;
    }
    return cli_number(call, "rate", 1, MAX_RATE, rate, error);
}

static int load_identity(const struct cli_call *call, struct tls_identity *identity,
                         struct error *error)
{
    const char *certificate = cli_value(call, "tls-cert");
    if (certificate != NULL) {
        return tls_identity_load(certificate, cli_value(call, "tls-key"), identity, error);
    }
    return tls_identity_load_own(cli_value(call, "state"), identity, error);
}

static void keep_time(struct server *server, struct listener *listener,
                      const sigset_t *stop_signals)
{
    const struct timespec tick = {.tv_nsec = TICK_NS};
    while (sigtimedwait(stop_signals, NULL, &tick) < 0) {
        dispatcher_wake_due(server->dispatcher);
        listener_close_late(listener);
    }
    diagnostic(LEVEL_INFO, "stopping", NULL, "answering the open requests, then stopping");
}

static int run(const struct cli_call *call, struct error *error)
{
    /* Before any thread starts, so that all inherit the mask. */
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    signal(SIGPIPE, SIG_IGN);

    struct listener_limits limits = {LISTENER_MAX_CONNECTIONS, 0, DEFAULT_IDLE_S};
    uint64_t rate = DEFAULT_RATE;
    if (read_limits(call, &limits, &rate, error) < 0) {
        return -1;
    }
    const char *directory = cli_value(call, "state");
    AUTO_CLOSE int lock =
        check_options(call, error) == 0 ? state_directory_lock(directory, error) : -1;
    if (lock < 0) {
        return -1;
    }
    const char *listen = cli_value(call, "listen");
    AUTO_API_ADDRESS struct api_address address = {0};
    AUTO_CLOSE int socket =
        listen_socket_open(listen != NULL ? listen : DEFAULT_ADDRESS, &address.url, error);
    AUTO_TLS_IDENTITY struct tls_identity identity = {0};
    CLEANUP(server_finish)
    struct server server = {
        .routes = routes,
        .serve_site = site_serve,
        .catch_up = cache_sync_catch_up,
        .directory = directory,
        .identity = &identity,
        .throttle = throttle_create((int64_t)rate),
    };
    CLEANUP(listener_release) struct listener *listener = NULL;
    if (socket < 0 || load_identity(call, &identity, error) < 0 ||
        open_server(&server, cli_value(call, "db"), error) < 0 ||
        thread_start(&server.retention, retention_run, &server, error) < 0 ||
        listener_start(&server, fd_steal(&socket), &identity, &limits, &listener, error) < 0) {
        return -1;
    }
    diagnostic(LEVEL_INFO, "listening", NULL, "listening on %s", address.url);
    if (cli_value(call, "url") != NULL) {
        text_replace(&address.url, cli_value(call, "url"));
    }
    if (identity.pin != NULL) {
        strings_add(&address.pins, identity.pin);
    }
    if (claim_offer(&server, &address, error) < 0) {
        return -1;
    }
    keep_time(&server, listener, &stop_signals);
    return 0;
}

static const struct cli_option options[] = {
    {.name = "state", .value = "DIR", .help = "where to keep keys and data", .required = true},
    {.name = "listen",
     .value = "HOST:PORT",
     .help = "default " DEFAULT_ADDRESS "; port 0 picks one"},
    {.name = "url", .value = "URL", .help = "where devices reach it, if not where it listens"},
    {.name = "db", .value = "URL", .help = "postgres://...; default sqlite:DIR/policyd.db"},
    {.name = "tls-cert", .value = "FILE", .help = "a certificate chain, in place of a pinned one"},
    {.name = "tls-key", .value = "FILE", .help = "the key of that certificate"},
    {.name = "rate", .value = "N", .help = "requests a second for each caller; default 100"},
    {.name = "connections", .value = "N", .help = "the most at once; default 40000"},
    {.name = "per-address", .value = "N", .help = "the most connections from one address"},
    {.name = "idle", .value = "SECONDS", .help = "when to close a silent connection; default 30"},
    {0},
};

const struct cli_command serve_command = {
    .name = "serve",
    .summary = "serve ceilings to devices and keep their seals",
    .details = "Until it is claimed, the server writes DIR/claim once it listens. Give that file\n"
               "to 'chockctl init'.",
    .options = options,
    .run = run,
};
