#include "common/base/file.h"
#include "common/http/client.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

/* A loopback server for one connection: it sends `reply`, then waits for the client to hang up. */
struct peer {
    const char *reply;
    struct http_client *to_cancel; /* Once the request has come. May be NULL. */
    int listener;
    char *url;
    pthread_t thread;
};

#define AUTO_PEER CLEANUP(peer_finish)

static void *peer_serve(void *context)
{
    struct peer *peer = context;
    AUTO_CLOSE int connection = accept(peer->listener, NULL, NULL);
    char bytes[4096];
    if (connection < 0 || read(connection, bytes, sizeof(bytes)) <= 0) {
        return NULL;
    }
    send(connection, peer->reply, strlen(peer->reply), MSG_NOSIGNAL);
    if (peer->to_cancel != NULL) {
        http_client_cancel(peer->to_cancel);
    }
    while (read(connection, bytes, sizeof(bytes)) > 0) {
    }
    return NULL;
}

static void peer_finish(struct peer *peer)
{
    shutdown(peer->listener, SHUT_RDWR);
    pthread_join(peer->thread, NULL);
    fd_close(&peer->listener);
    free(peer->url);
}

static void peer_start(struct peer *peer)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof(address);
    peer->listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(peer->listener, (struct sockaddr *)&address, length), 0);
    assert_int_equal(listen(peer->listener, 1), 0);
    assert_int_equal(getsockname(peer->listener, (struct sockaddr *)&address, &length), 0);
    peer->url = xasprintf("http://127.0.0.1:%u/", ntohs(address.sin_port));
    assert_int_equal(pthread_create(&peer->thread, NULL, peer_serve, peer), 0);
}

static int exchange(const char *reply, struct http_request request, struct http_response *response,
                    struct error *error)
{
    AUTO_PEER struct peer peer = {.reply = reply};
    peer_start(&peer);
    AUTO_HTTP_CLIENT struct http_client *client = http_client_create();
    request.url = peer.url;
    return http_client_send(client, &request, response, error);
}

static int collect_then_stop(void *context, const char *bytes, size_t length, struct error *error)
{
    struct buffer *seen = context;
    buffer_append(seen, bytes, length);
    return strchr(seen->data, '!') != NULL ? error_set(error, "seen enough") : 0;
}

TEST(a_redirect_is_a_result_and_is_not_followed)
{
    struct error error = {0};
    AUTO_HTTP_RESPONSE struct http_response response = {0};
    assert_ok(exchange("HTTP/1.1 302 Found\r\nLocation:  /next \r\nContent-Length: 2\r\n\r\nhi",
                       (struct http_request){0}, &response, &error));
    assert_int_equal(response.status, 302);
    assert_string_equal(http_response_header(&response, "location"), "/next");
    assert_string_equal(response.body.data, "hi");
}

TEST(the_size_limit_holds_without_a_declared_length)
{
    struct error error = {0};
    struct http_response response = {0};
    assert_fails(exchange("HTTP/1.1 200 OK\r\n\r\n0123456789",
                          (struct http_request){.response_limit = 9}, &response, &error),
                 "larger than 9 bytes");
    assert_int_equal(error.number, EFBIG);
}

TEST(a_stream_arrives_before_its_end_and_an_error_body_does_not_join_it)
{
    struct error error = {0};
    AUTO_BUFFER struct buffer seen = {0};
    AUTO_HTTP_RESPONSE struct http_response response = {0};
    struct http_request request = {.receive = collect_then_stop, .context = &seen};
    assert_fails(exchange("HTTP/1.1 200 OK\r\n\r\nfirst!", request, &response, &error),
                 "seen enough");
    assert_ok(
        exchange("HTTP/1.1 429 No\r\nContent-Length: 4\r\n\r\nslow", request, &response, &error));
    assert_string_equal(seen.data, "first!");
    assert_string_equal(response.body.data, "slow");
}

TEST(a_silent_server_times_out)
{
    static const struct http_request requests[] = {{.timeout_ms = 50}, {.idle_ms = 50}};
    for (size_t index = 0; index < ARRAY_LENGTH(requests); index++) {
        struct error error = {0};
        struct http_response response = {0};
        assert_int_equal(exchange("HTTP/1.1 200 OK\r\n\r\n", requests[index], &response, &error),
                         -1);
        assert_int_equal(error.kind, ERROR_TIMED_OUT);
    }
}

TEST(another_thread_can_cancel)
{
    struct error error = {0};
    struct http_response response = {0};
    AUTO_HTTP_CLIENT struct http_client *client = http_client_create();
    AUTO_PEER struct peer peer = {.reply = "", .to_cancel = client};
    peer_start(&peer);
    struct http_request request = {.url = peer.url};
    assert_fails(http_client_send(client, &request, &response, &error), "cancelled");
    assert_int_equal(error.kind, ERROR_CANCELLED);
}

TEST(unsafe_requests_are_not_sent)
{
    static const char reply[] = "HTTP/1.1 204 No Content\r\n\r\n";
    struct error error = {0};
    struct http_response response = {0};
    AUTO_STRINGS struct strings headers = {0};
    AUTO_STRINGS struct strings pins = {0};
    strings_add(&headers, "Key: secret\r\nOther: 1");
    strings_add(&pins, "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=");
    assert_fails(exchange(reply, (struct http_request){.headers = &headers}, &response, &error),
                 "the Key header holds a line break");
    assert_fails(exchange(reply, (struct http_request){.pins = &pins}, &response, &error),
                 "Protocol");

    AUTO_HTTP_CLIENT struct http_client *client = http_client_create();
    struct http_request file = {.url = "file:///dev/null"};
    assert_fails(http_client_send(client, &file, &response, &error), "Protocol");
}
