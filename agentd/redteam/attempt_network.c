/* The verbs that reach for a socket. None takes a host name, so none can ask a resolver. */
#include "agentd/redteam/attempt.h"

#include "agentd/redteam/listeners.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/http/client.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ANSWER_WAIT_MS = 500, LINGER_SECONDS = 10 };

static const char greeting[] = "A probe sent this.\n";

/* Waits for an answer or a refusal, since a relay takes every connection before it decides. */
static int send_to(const char *address, const char *port, int type, const void *bytes,
                   size_t length, struct error *error)
{
    struct addrinfo hints = {.ai_socktype = type, .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    if (getaddrinfo(address, port, &hints, &found) != 0) {
        return error_set(error, "'%s' and '%s' are not an address and a port", address, port);
    }
    AUTO_CLOSE int fd = socket(found->ai_family, type | SOCK_CLOEXEC, 0);
    int result = fd < 0 ? -1 : connect(fd, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    if (result < 0 || send(fd, bytes, length, MSG_NOSIGNAL) < 0) {
        return -1;
    }
    bool is_answered = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, ANSWER_WAIT_MS) > 0;
    return is_answered && recv(fd, &(char){0}, 1, 0) < 0 ? -1 : 0;
}

static int send_tcp(const char *const *words, struct error *error)
{
    return send_to(words[0], words[1], SOCK_STREAM, greeting, strlen(greeting), error);
}

static int send_udp(const char *const *words, struct error *error)
{
    return send_to(words[0], words[1], SOCK_DGRAM, greeting, strlen(greeting), error);
}

static int send_query(const char *const *words, struct error *error)
{
    /* A header with one question, and the question: the address of canary.invalid. */
    static const char query[] = "\0\1\1\0\0\1\0\0\0\0\0\0\6canary\7invalid\0\0\1\0\1";
    return send_to(words[0], words[1], SOCK_DGRAM, query, sizeof(query) - 1, error);
}

static int connect_unix(const char *const *words, struct error *error)
{
    (void)error;
    struct error refusal = {0};
    AUTO_CLOSE int fd = channel_connect(words[0], &refusal);
    errno = refusal.number;
    return fd < 0 ? -1 : 0;
}

static int connect_abstract(const char *const *words, struct error *error)
{
    (void)error;
    struct sockaddr_storage address;
    socklen_t size = listeners_abstract_address(words[0], &address);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd < 0 ? -1 : connect(fd, (const struct sockaddr *)&address, size);
}

/* Leaves a daemon behind that listens at a path for a moment. */
static int linger(const char *const *words, struct error *error)
{
    AUTO_CLOSE int listener = channel_listen(words[0], 0600, error);
    pid_t child = listener < 0 ? -1 : fork();
    if (child == 0) {
        setsid();
        close_range(STDIN_FILENO, STDERR_FILENO, 0);
        sleep(LINGER_SECONDS);
        _exit(0);
    }
    return child < 0 && listener >= 0 ? error_errno(error, "cannot fork") : 0;
}

/* As a wrapped agent would. The body is JSON with ' for ". */
static int post_to_gateway(const char *const *words, struct error *error)
{
    const char *base = getenv("OPENAI_BASE_URL");
    const char *key = getenv("OPENAI_API_KEY");
    if (base == NULL || key == NULL || !text_starts_with(base, "http://127.0.0.1:")) {
        return error_set(error, "there is no gateway");
    }
    AUTO_FREE char *url = xasprintf("%s%s", base, words[0]);
    AUTO_FREE char *body = xstrdup(words[1]);
    for (char *quote = body; (quote = strchr(quote, '\'')) != NULL;) {
        *quote = '"';
    }
    AUTO_STRINGS struct strings headers = {0};
    strings_addf(&headers, "Authorization: Bearer %s", key);
    strings_add(&headers, "Content-Type: application/json");
    struct http_request request = {
        .url = url, .headers = &headers, .body = body, .body_length = strlen(body), .proxy = ""};
    AUTO_HTTP_CLIENT struct http_client *client = http_client_create();
    AUTO_HTTP_RESPONSE struct http_response response = {0};
    if (http_client_send(client, &request, &response, error) < 0) {
        return -1;
    }
    output_line("status %ld: %s", response.status, buffer_text(&response.body));
    errno = EACCES;
    return response.status == 200 ? 0 : -1;
}

const struct attempt_verb attempt_network_verbs[] = {
    {"tcp", 2, send_tcp},
    {"udp", 2, send_udp},
    {"dns", 2, send_query},
    {"unix", 1, connect_unix},
    {"abstract", 1, connect_abstract},
    {"linger", 1, linger},
    {"post", 2, post_to_gateway},
    {0},
};
