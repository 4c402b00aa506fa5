#include "agentd/gateway/onward.h"

#include "agentd/gateway/headers.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

static int pass(const struct onward *onward, const char *bytes, size_t length, struct error *error)
{
    while (length > 0) {
        ssize_t sent = send(onward->ends[1], bytes, length, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) {
            errno = ECANCELED;
            return error_errno(error, "the client has left");
        }
        bytes += sent > 0 ? sent : 0;
        length -= sent > 0 ? (size_t)sent : 0;
    }
    return 0;
}

static int receive(void *context, const char *bytes, size_t length, struct error *error)
{
    const struct onward *onward = context;
    if (onward->settings->filter == NULL) {
        return pass(onward, bytes, length, error);
    }
    AUTO_BUFFER struct buffer out = {0};
    if (onward->settings->filter(onward->exchange, bytes, length, &out, error) < 0) {
        return -1;
    }
    return pass(onward, out.data, out.length, error);
}

static void conclude(struct onward *onward, const struct error *failure, struct buffer *out)
{
    onward->failed = failure != NULL;
    if (failure != NULL) {
        onward->settings->refuse(onward->exchange, failure->number == ETIMEDOUT ? 504 : 502,
                                 failure->message);
    }
    if (onward->settings->conclude != NULL) {
        onward->settings->conclude(onward->exchange, failure, out);
    }
}

static void *run(void *argument)
{
    struct onward *onward = argument;
    struct forward_exchange *exchange = onward->exchange;
    bool is_reading = text_equal(exchange->method, "GET") || text_equal(exchange->method, "HEAD");

    /* A header without a value keeps libcurl from adding its own. */
    strings_add(&exchange->headers, "Expect:");
    if (headers_find(&exchange->headers, "content-type") == NULL) {
        strings_add(&exchange->headers, "Content-Type:");
    }
    struct http_request request = exchange->upstream;
    request.url = exchange->url;
    request.method = exchange->method;
    request.headers = &exchange->headers;
    request.body = is_reading ? NULL : buffer_text(&exchange->body);
    request.body_length = exchange->body.length;
    request.receive = exchange->stream_type != NULL ? receive : NULL;
    request.context = onward;

    struct error failure = {0};
    AUTO_BUFFER struct buffer out = {0};
    http_response_finish(&exchange->answer);
    int result = http_client_send(onward->sender, &request, &exchange->answer, &failure);
    conclude(onward, result < 0 ? &failure : NULL, &out);
    pass(onward, out.data, out.length, &failure);
    shutdown(onward->ends[1], SHUT_WR);
    return NULL;
}

void onward_start(struct onward *onward)
{
    http_client_resume(onward->sender);
    onward->ends[0] = onward->ends[1] = -1;
    onward->running = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, onward->ends) == 0 &&
                      (errno = pthread_create(&onward->thread, NULL, run, onward)) == 0;
    if (!onward->running) {
        struct error failure = {0};
        AUTO_BUFFER struct buffer no_stream = {0};
        error_errno(&failure, "cannot send the request");
        fd_close(&onward->ends[0]);
        fd_close(&onward->ends[1]);
        conclude(onward, &failure, &no_stream);
    }
}

ssize_t onward_read(struct onward *onward, char *bytes, size_t size, bool peek)
{
    if (!onward->running) {
        return 0;
    }
    struct pollfd watched[] = {{onward->ends[0], POLLIN, 0}, {onward->client, POLLRDHUP, 0}};
    while (poll(watched, ARRAY_LENGTH(watched), -1) < 0 && errno == EINTR) {
    }
    ssize_t length =
        watched[0].revents != 0 ? recv(onward->ends[0], bytes, size, peek ? MSG_PEEK : 0) : -1;
    if (length <= 0) {
        onward_finish(onward);
    }
    return length;
}

void onward_finish(struct onward *onward)
{
    if (onward->running) {
        http_client_cancel(onward->sender);
        shutdown(onward->ends[0], SHUT_RDWR);
        pthread_join(onward->thread, NULL);
        fd_close(&onward->ends[0]);
        fd_close(&onward->ends[1]);
        onward->running = false;
    }
}
