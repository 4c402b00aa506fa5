#include "policyd/http/listener.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "policyd/http/cookie.h"
#include "policyd/http/deadlines.h"
#include "policyd/http/diagnostics.h"
#include "policyd/http/dispatcher.h"
#include "policyd/http/monitoring.h"
#include "policyd/http/router.h"

#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>

#define TLS_PRIORITIES "SECURE128:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA"

/* Sent with every answer. Nothing loads from elsewhere, and no string can become markup or code. */
#define CONTENT_SECURITY_POLICY                                                         \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "         \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " \
    "require-trusted-types-for 'script'; trusted-types 'none'"

enum {
    SPARE_DESCRIPTORS = 128,
    CONNECTIONS_A_THREAD = 1024,
    FAREWELL_MS = 5000,
    FAREWELL_STEP_MS = 10,
    DRAIN_LIMIT = 1 << 20,
};

struct listener {
    struct server *server;
    struct MHD_Daemon *daemon;
    struct deadlines *deadlines;
    atomic_size_t unfinished; /* Requests that have been read whole, until they are answered. */
};

struct exchange {
    struct job job; /* First, so that a job leads back to its exchange. */
    struct MHD_Connection *connection;
    struct deadline *deadline;
    uint64_t length; /* Of the body, as declared. */
    uint64_t received;
    bool counted;
};

static const char *const header_names[HEADER_COUNT] = {
    [HEADER_HOST] = "Host",
    [HEADER_AUTHORIZATION] = "Authorization",
    [HEADER_CONTENT_DIGEST] = "Content-Digest",
    [HEADER_SIGNATURE_INPUT] = "Signature-Input",
    [HEADER_SIGNATURE] = "Signature",
    [HEADER_COOKIE] = "Cookie",
    [HEADER_CONSOLE] = CONSOLE_HEADER,
};

static void pause_connection(struct job *job)
{
    deadline_stop(((struct exchange *)job)->deadline);
    MHD_suspend_connection(((struct exchange *)job)->connection);
}

static void resume_connection(struct job *job)
{
    struct exchange *exchange = (struct exchange *)job;
    deadline_start(exchange->deadline, job->request.status == 0 ? exchange->length : 0);
    MHD_resume_connection(exchange->connection);
}

static void on_connection(void *deadlines, struct MHD_Connection *connection, void **slot,
                          enum MHD_ConnectionNotificationCode code)
{
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *slot = deadlines_add(
            deadlines,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    } else {
        deadlines_remove(deadlines, *slot);
    }
}

/* This is the only place where the library shows the target before it has decoded it. */
static void *on_request_line(void *context, const char *target, struct MHD_Connection *connection)
{
    struct exchange *exchange = xmalloc(sizeof(*exchange));
    exchange->connection = connection;
    exchange->deadline =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    exchange->job.pause = pause_connection;
    exchange->job.resume = resume_connection;
    exchange->job.request.server = ((struct listener *)context)->server;
    exchange->job.request.started_ms = clock_monotonic_ms();
    exchange->job.request.target = xstrdup(target != NULL ? target : "");
    return exchange;
}

static void on_request_end(void *context, struct MHD_Connection *connection, void **slot,
                           enum MHD_RequestTerminationCode code)
{
    struct listener *listener = context;
    (void)connection;
    (void)code;
    struct exchange *exchange = STEAL(*slot);
    if (exchange != NULL) {
        deadline_start(exchange->deadline, 0);
        listener->unfinished -= exchange->counted;
        request_finish(&exchange->job.request);
        free(exchange);
    }
}

/* Devices are left out: no browser can sign as one, and their answers are the many. */
static void add_browser_headers(const struct request *request, struct MHD_Response *response)
{
    if (request->route != NULL && request->route->access == ACCESS_DEVICE) {
        return;
    }
    const char *const headers[][2] = {
        {"Content-Security-Policy", CONTENT_SECURITY_POLICY},
        {"Cross-Origin-Opener-Policy", "same-origin"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "no-referrer"},
        {"Location", request->location},
        {"Set-Cookie", request->set_cookie},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(headers); index++) {
        if (headers[index][1] != NULL) {
            MHD_add_response_header(response, headers[index][0], headers[index][1]);
        }
    }
}

static enum MHD_Result send_answer(struct exchange *exchange)
{
    struct request *request = &exchange->job.request;
    AUTO_BUFFER struct buffer text = {0};
    metrics_count(request->server->metrics, request);
    request_report(request);
    if (request->text_type != NULL) {
        buffer_append(&text, request->text.data, request->text.length);
    } else if (request->answer != NULL) {
        json_write(&text, request->answer);
        buffer_append_byte(&text, '\n');
        json_release(&request->answer);
    }
    size_t length = text.length;
    deadline_start(exchange->deadline, length);
    struct MHD_Response *response = memory_required(
        MHD_create_response_from_buffer(length, buffer_steal(&text), MHD_RESPMEM_MUST_FREE));
    if (length != 0) {
        MHD_add_response_header(response, "Content-Type",
                                request->text_type != NULL ? request->text_type
                                                           : "application/json");
    }
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    add_browser_headers(request, response);
    if (request->status == 405) {
        AUTO_FREE char *methods = router_methods(request);
        MHD_add_response_header(response, "Allow", methods);
    } else if (request->status == 429 || request->status == 503) {
        MHD_add_response_header(response, "Retry-After", "1");
    } else if (request->status == 401 && request->route->access != ACCESS_DEVICE) {
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    }
    enum MHD_Result result = MHD_queue_response(exchange->connection, request->status, response);
    MHD_destroy_response(response);
    return result;
}

static const char *header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

static void note_peer(struct exchange *exchange)
{
    const struct sockaddr *address =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
            ->client_addr;
    socklen_t size =
        address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    getnameinfo(address, size, exchange->job.request.peer, PEER_SIZE, NULL, 0, NI_NUMERICHOST);
}

/* False if the request has its status already. */
static bool hand_over(struct exchange *exchange)
{
    struct request *request = &exchange->job.request;
    if (!router_may_block(request)) {
        router_run(request);
        return false;
    }
    if (dispatcher_submit(request->server->dispatcher, &exchange->job)) {
        return true;
    }
    struct error error = {0};
    request_fail(request, 503, &error, "the server is shutting down");
    request_answer_error(request, &error);
    return false;
}

/* Closing on an unread body can lose a refusal, so a modest one is read and dropped. */
static enum MHD_Result before_body(struct exchange *exchange)
{
    bool refused = exchange->job.request.status != 0;
    return refused && exchange->length > DRAIN_LIMIT ? send_answer(exchange) : MHD_YES;
}

static enum MHD_Result on_headers(struct exchange *exchange, const char *method)
{
    struct request *request = &exchange->job.request;
    struct error error = {0};
    request->method = method;
    note_peer(exchange);
    for (size_t index = 0; index < HEADER_COUNT; index++) {
        request->headers[index] = header(exchange, header_names[index]);
    }
    const char *declared = header(exchange, "Content-Length");
    if (header(exchange, "Transfer-Encoding") != NULL ||
        (declared != NULL && !text_parse_unsigned(declared, SIZE_MAX, &exchange->length))) {
        request_fail(request, 411, &error, "a body needs Content-Length and no Transfer-Encoding");
        request_answer_error(request, &error);
        return send_answer(exchange);
    }
    if (request->server->serve_site(request)) {
        return before_body(exchange);
    }
    if (router_admit(request, exchange->length, &error) < 0) {
        request_answer_error(request, &error);
    } else if (request->awaits_body && hand_over(exchange)) {
        return MHD_YES;
    }
    return before_body(exchange);
}

/* Called for the headers, for each piece of the body, at its end, and again after a resume. */
static enum MHD_Result on_progress(void *context, struct MHD_Connection *connection,
                                   const char *decoded_path, const char *method,
                                   const char *version, const char *piece, size_t *piece_length,
                                   void **slot)
{
    (void)connection;
    (void)decoded_path;
    (void)version;
    struct listener *listener = context;
    struct exchange *exchange = *slot;
    struct request *request = &exchange->job.request;
    if (request->method == NULL) {
        return on_headers(exchange, method);
    }
    if (*piece_length != 0) {
        if (request->status == 0) {
            buffer_append(&request->content, piece, *piece_length);
        }
        exchange->received += *piece_length;
        *piece_length = 0;
        return exchange->received <= exchange->length ? MHD_YES : MHD_NO;
    }
    if (exchange->received < exchange->length) {
        return before_body(exchange); /* Resumed once the caller was checked. */
    }
    if (request->was_held) {
        dispatcher_await_batch(listener->server->dispatcher);
    }
    if (!exchange->counted) {
        exchange->counted = true;
        listener->unfinished++;
    }
    return request->status == 0 && hand_over(exchange) ? MHD_YES : send_answer(exchange);
}

/* Takes every descriptor that the hard limit allows. */
static unsigned connection_limit(uint64_t wanted)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    rlim_t available = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? limit.rlim_max : limit.rlim_cur;
    if (available >= wanted + SPARE_DESCRIPTORS) {
        return (unsigned)wanted;
    }
    unsigned connections =
        (unsigned)(available > 2 * SPARE_DESCRIPTORS ? available - SPARE_DESCRIPTORS
                                                     : available / 2);
    diagnostic(LEVEL_WARNING, "limit", NULL,
               "the limit on open files leaves room for %u connections", connections);
    return connections < wanted ? connections : (unsigned)wanted;
}

/*
 * With epoll, the library spins for as long as any handshake waits for its peer, so it uses poll.
 * That, and every resuming, walks all of a thread's connections, so each thread has few.
 */
static unsigned thread_count(unsigned connections)
{
    return 2 + connections / CONNECTIONS_A_THREAD;
}

int listener_start(struct server *server, int socket, const struct tls_identity *identity,
                   const struct listener_limits *limits, struct listener **listener,
                   struct error *error)
{
    AUTO_FREE struct listener *started = xmalloc(sizeof(*started));
    unsigned places = connection_limit(limits->connections);
    started->server = server;
    started->deadlines = deadlines_create(limits->idle_s, places);
    /* clang-format off */
    started->daemon = MHD_start_daemon(
        MHD_USE_TLS | MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
        on_progress, started,
        MHD_OPTION_LISTEN_SOCKET, socket,
        MHD_OPTION_URI_LOG_CALLBACK, on_request_line, started,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, started->deadlines,
        MHD_OPTION_NOTIFY_COMPLETED, on_request_end, started,
        MHD_OPTION_HTTPS_MEM_CERT, buffer_text(&identity->certificate),
        MHD_OPTION_HTTPS_MEM_KEY, buffer_text(&identity->key),
        MHD_OPTION_HTTPS_PRIORITIES, TLS_PRIORITIES,
        MHD_OPTION_THREAD_POOL_SIZE, thread_count(places),
        MHD_OPTION_CONNECTION_LIMIT, places,
        MHD_OPTION_PER_IP_CONNECTION_LIMIT, (unsigned)limits->per_address,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)limits->idle_s,
        MHD_OPTION_END);
    /* clang-format on */
    if (started->daemon == NULL) {
        deadlines_destroy(started->deadlines);
        return error_set(error, "libmicrohttpd cannot serve HTTPS with this certificate");
    }
    *listener = STEAL(started);
    return 0;
}

void listener_close_late(struct listener *listener)
{
    deadlines_enforce(listener->deadlines);
}

void listener_release(struct listener **listener)
{
    if (*listener != NULL) {
        /* The library aborts if it is stopped while a connection is suspended. */
        dispatcher_stop((*listener)->server->dispatcher);
        int64_t deadline_ms = clock_monotonic_ms() + FAREWELL_MS;
        while ((*listener)->unfinished > 0 && clock_monotonic_ms() < deadline_ms) {
            poll(NULL, 0, FAREWELL_STEP_MS);
        }
        MHD_stop_daemon((*listener)->daemon);
        deadlines_destroy((*listener)->deadlines);
        free(STEAL(*listener));
    }
}
