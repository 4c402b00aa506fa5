#include "agentd/session/net/headers.h"
#include "agentd/session/net/http_proxy.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "tests/unit/unit.h"

#include <ctype.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* The test is both the client and the far server, so every step has a known order. */
struct bench {
    struct http_proxy *proxy;
    int listener;
    unsigned port;
    int client;
    int server;
    _Atomic int concluded;
    _Atomic int failure;
};

static bool admit(struct http_proxy_exchange *exchange)
{
    const struct bench *bench = exchange->context;
    if (text_equal(exchange->target, "/refused")) {
        http_proxy_refuse(exchange, 403, "not here");
        return false;
    }
    exchange->url = xasprintf("http://127.0.0.1:%u%s", bench->port, exchange->target);
    exchange->stream_type = text_equal(exchange->target, "/stream") ? "text/event-stream" : NULL;
    headers_remove(&exchange->headers, "Authorization");
    headers_add(&exchange->headers, "Authorization", "ours");
    return true;
}

static int shout(struct http_proxy_exchange *exchange, const char *bytes, size_t length,
                 struct buffer *out, struct error *error)
{
    (void)exchange;
    (void)error;
    for (size_t index = 0; index < length; index++) {
        buffer_append_byte(out, (char)toupper((unsigned char)bytes[index]));
    }
    return 0;
}

static void conclude(struct http_proxy_exchange *exchange, const struct error *failure,
                     struct buffer *out)
{
    struct bench *bench = exchange->context;
    bench->failure = failure != NULL ? (int)failure->kind : 0;
    bench->concluded++;
    if (exchange->stream_type != NULL && failure == NULL) {
        buffer_append_text(out, "tail");
    }
}

static void bench_finish(struct bench *bench)
{
    http_proxy_release(&bench->proxy);
    fd_close(&bench->listener);
    fd_close(&bench->client);
    fd_close(&bench->server);
}

#define AUTO_BENCH CLEANUP(bench_finish)

static void say(int fd, const char *text)
{
    assert_int_equal(send(fd, text, strlen(text), MSG_NOSIGNAL), strlen(text));
}

/* Reads until `words` have come, or with NULL until the end. */
static char *hear(int fd, const char *words)
{
    struct buffer heard = {0};
    char byte = 0;
    while ((words == NULL || !text_ends_with(buffer_text(&heard), words)) &&
           read(fd, &byte, 1) == 1) {
        buffer_append_byte(&heard, byte);
    }
    assert_true(words == NULL || text_ends_with(buffer_text(&heard), words));
    return buffer_steal(&heard);
}

static void bench_start(struct bench *bench, const char *request)
{
    struct error error = {0};
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof(address);
    bench->server = -1;
    bench->listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(bench->listener, (struct sockaddr *)&address, length), 0);
    assert_int_equal(listen(bench->listener, 1), 0);
    assert_int_equal(getsockname(bench->listener, (struct sockaddr *)&address, &length), 0);
    bench->port = ntohs(address.sin_port);
    struct http_proxy_settings settings = {
        .admit = admit, .filter = shout, .conclude = conclude, .context = bench, .body_limit = 8};
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_ok(http_proxy_create(&settings, -1, &bench->proxy, &error));
    assert_ok(http_proxy_serve(bench->proxy, ends[1], &error));
    bench->client = ends[0];
    say(bench->client, request);
}

static char *hear_request(struct bench *bench, const char *end)
{
    bench->server = accept(bench->listener, NULL, NULL);
    return hear(bench->server, end);
}

TEST(rewrites_a_request_and_passes_the_answer)
{
    AUTO_BENCH struct bench bench = {0};
    bench_start(&bench, "PUT /a%2Fb?c=%00 HTTP/1.1\r\nHost: inside\r\nAuthorization: theirs\r\n"
                        "Connection: X-Hop\r\nX-Hop: 1\r\nX-Kept: 2\r\n"
                        "Transfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\n\r\n");
    AUTO_FREE char *request = hear_request(&bench, "\r\n\r\nbody");
    assert_true(text_starts_with(request, "PUT /a%2Fb?c=%00 HTTP/1.1\r\n"));
    assert_non_null(strstr(request, "x-kept: 2\r\nauthorization: ours\r\n"));
    const char *dropped[] = {"theirs", "inside", "x-hop", "chunked", "content-type"};
    for (size_t index = 0; index < ARRAY_LENGTH(dropped); index++) {
        assert_null(strcasestr(request, dropped[index]));
    }
    say(bench.server,
        "HTTP/1.1 201 Made\r\nETag: 7\r\nKeep-Alive: 5\r\nContent-Length: 2\r\n\r\nok");
    AUTO_FREE char *answer = hear(bench.client, "\r\n\r\nok");
    assert_true(text_starts_with(answer, "HTTP/1.1 201"));
    assert_non_null(strstr(answer, "etag: 7"));
    assert_null(strstr(answer, "keep-alive: 5"));
    assert_int_equal(bench.concluded, 1);
}

TEST(streams_through_the_filter_before_the_answer_ends)
{
    AUTO_BENCH struct bench bench = {0};
    bench_start(&bench, "GET /stream HTTP/1.1\r\nHost: x\r\n\r\n");
    free(hear_request(&bench, "\r\n\r\n"));
    say(bench.server, "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\none");
    free(hear(bench.client, "ONE"));
    say(bench.server, "two");
    AUTO_FREE char *rest = hear(bench.client, "tail\r\n0\r\n\r\n");
    assert_non_null(strstr(rest, "TWO"));
}

TEST(a_broken_stream_does_not_look_whole)
{
    AUTO_BENCH struct bench bench = {0};
    bench_start(&bench, "GET /stream HTTP/1.1\r\nHost: x\r\n\r\n");
    free(hear_request(&bench, "\r\n\r\n"));
    say(bench.server, "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\none");
    free(hear(bench.client, "ONE"));
    fd_close(&bench.server);
    AUTO_FREE char *rest = hear(bench.client, NULL);
    assert_string_equal(rest, "\r\n");
    assert_int_equal(bench.failure, ERROR_NETWORK);
}

TEST(leaving_or_stopping_cancels_a_silent_request)
{
    for (int leaves = 0; leaves < 2; leaves++) {
        AUTO_BENCH struct bench bench = {0};
        bench_start(&bench, "GET /stream HTTP/1.1\r\nHost: x\r\n\r\n");
        free(hear_request(&bench, "\r\n\r\n"));
        if (leaves) {
            fd_close(&bench.client);
            free(hear(bench.server, NULL));
        }
        http_proxy_release(&bench.proxy);
        assert_int_equal(bench.concluded, 1);
        assert_int_equal(bench.failure, ERROR_CANCELLED);
    }
}

TEST(refusals_go_nowhere)
{
    const char *cases[][2] = {
        {"GET /refused HTTP/1.1\r\nHost: x\r\n\r\n", "not here\n"},
        {"GET http://example.com/ HTTP/1.1\r\nHost: x\r\n\r\n", "more than a path\n"},
        {"GET / HTTP/1.1\r\nHost: x\r\nA(: b\r\n\r\n", "malformed\n"},
        {"PUT / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n123456789", "than 8 bytes\n"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(cases); index++) {
        AUTO_BENCH struct bench bench = {0};
        bench_start(&bench, cases[index][0]);
        free(hear(bench.client, cases[index][1]));
        assert_int_equal(bench.concluded, 0);
    }
}
