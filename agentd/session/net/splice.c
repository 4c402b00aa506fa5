#include "agentd/session/net/splice.h"

#include "agentd/session/net/tls_sni.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PIPE_SIZE = 1 << 20, SMALL_TRANSFER = 256 << 10 };

static void cut(int one, int other)
{
    shutdown(one, SHUT_RDWR);
    shutdown(other, SHUT_RDWR);
}

/* An orderly end closes only this direction; a failure ends both. */
static void carry(int from, int to, int64_t *total)
{
    int ends[2] = {-1, -1};
    ssize_t held = pipe2(ends, O_CLOEXEC) < 0 ? -1 : 1;
    bool enlarged = false;
    while (held > 0 && (held = splice(from, NULL, ends[1], NULL, PIPE_SIZE, SPLICE_F_MOVE)) > 0) {
        for (ssize_t left = held; left > 0 && held > 0;) {
            ssize_t moved = splice(ends[0], NULL, to, NULL, (size_t)left, SPLICE_F_MOVE);
            held = moved > 0 ? held : -1;
            left -= moved;
            *total += moved > 0 ? moved : 0;
        }
        /* Large pipes count against a quota of the user's, so only bulk transfers get one. */
        if (!enlarged && *total > SMALL_TRANSFER) {
            fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
            enlarged = true;
        }
    }
    if (held == 0) {
        shutdown(to, SHUT_WR);
    } else {
        cut(from, to);
    }
    fd_close(&ends[0]);
    fd_close(&ends[1]);
}

static void *carry_answers(void *argument)
{
    struct splice_pair *pair = argument;
    carry(pair->server, pair->client, &pair->received);
    return NULL;
}

static int check_name(const struct policy_host *host, const char *name, struct error *error)
{
    struct policy_host named;
    if (name[0] == '\0') {
        return host->is_address ? 0 : error_set(error, "its TLS handshake names no host");
    }
    if (policy_host_parse(name, &named, error) < 0 || !text_equal(named.name, host->name)) {
        return error_set(error, "its TLS handshake names %s instead", name);
    }
    return 0;
}

/* Holds the client's first bytes back until they show what it is. The server may speak first. */
static int check_opening(struct splice_pair *pair, struct error *error)
{
    AUTO_BUFFER struct buffer opening = {0};
    char name[TLS_SNI_NAME_SIZE] = "";
    enum tls_sni_result result = TLS_SNI_INCOMPLETE;
    while (result == TLS_SNI_INCOMPLETE) {
        char chunk[16384];
        ssize_t count = recv(pair->client, chunk, sizeof(chunk), 0);
        if (count <= 0) {
            return 0;
        }
        buffer_append(&opening, chunk, (size_t)count);
        result = tls_sni_parse((const uint8_t *)opening.data, opening.length, name);
    }
    if (result == TLS_SNI_MALFORMED) {
        return error_set(error, "its TLS handshake is malformed");
    }
    /* Some servers still take an SSL 2 hello, which has no name to check. */
    if (result == TLS_SNI_NOT_TLS && pair->expects_tls && !text_starts_with(opening.data, "SSH-")) {
        return error_set(error, "it opens with neither TLS nor SSH");
    }
    if (result == TLS_SNI_COMPLETE && check_name(pair->host, name, error) < 0) {
        return -1;
    }
    struct error server_left = {0};
    pair->sent = (int64_t)opening.length;
    if (fd_write_all(pair->server, opening.data, opening.length, &server_left) < 0) {
        cut(pair->client, pair->server);
    }
    return 0;
}

int splice_pair_run(struct splice_pair *pair, struct error *error)
{
    /* The client is a loopback away, where a control that paces, such as BBR, only adds timers. */
    static const char unpaced[] = "reno";
    setsockopt(pair->client, IPPROTO_TCP, TCP_CONGESTION, unpaced, sizeof(unpaced) - 1);
    pthread_t answers;
    errno = pthread_create(&answers, NULL, carry_answers, pair);
    if (errno != 0) {
        return error_errno(error, "cannot carry the connection");
    }
    int result = pair->host != NULL ? check_opening(pair, error) : 0;
    if (result < 0) {
        error->kind = ERROR_BLOCKED;
        cut(pair->client, pair->server);
    } else {
        carry(pair->client, pair->server, &pair->sent);
    }
    pthread_join(answers, NULL);
    return result;
}
