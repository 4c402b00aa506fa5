#include "tests/bench/fleet/wire.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#define LENGTH_HEADER "\r\nContent-Length: "

enum { EVENTS_AT_ONCE = 256, RECORD_SIZE = 16 << 10 };

struct link {
    SSL *tls;
    struct buffer request; /* Empty once it is written. */
    struct buffer answer;
    bool expects;
};

struct wire {
    SSL_CTX *context;
    int poller;
    const uint16_t *ports;
    size_t port_count;
    struct link *links;
    size_t link_count;
    struct epoll_event events[EVENTS_AT_ONCE];
    int event_count;
    int next_event;
};

struct wire *wire_create(size_t links, const uint16_t *ports, size_t port_count)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_max < links + 16 ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max}) < 0) {
        errx(1, "the hard limit on open files is too low for %zu connections", links);
    }
    struct wire *wire = xmalloc(sizeof(*wire));
    wire->context = memory_required(SSL_CTX_new(TLS_client_method()));
    /* OpenSSL's own first choice. A system may prefer one that is several times slower. */
    SSL_CTX_set1_groups_list(wire->context, "X25519");
    SSL_CTX_set_read_ahead(wire->context, 1);
    SSL_CTX_set_mode(wire->context, SSL_MODE_RELEASE_BUFFERS);
    wire->poller = epoll_create1(EPOLL_CLOEXEC);
    wire->ports = ports;
    wire->port_count = port_count;
    wire->links = xcalloc(links, sizeof(*wire->links));
    wire->link_count = links;
    return wire;
}

void wire_destroy(struct wire *wire)
{
    for (struct link *link = wire->links; link < wire->links + wire->link_count; link++) {
        if (link->tls != NULL) {
            close(SSL_get_fd(link->tls));
            SSL_free(link->tls);
        }
        buffer_finish(&link->request);
        buffer_finish(&link->answer);
    }
    close(wire->poller);
    SSL_CTX_free(wire->context);
    free(wire->links);
    free(wire);
}

static void dial(struct wire *wire, size_t index)
{
    const struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(wire->ports[index % wire->port_count]),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLET, .data.u64 = index};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0 ||
        (connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 &&
         errno != EINPROGRESS) ||
        epoll_ctl(wire->poller, EPOLL_CTL_ADD, fd, &event) < 0) {
        err(1, "cannot make connection %zu", index);
    }
    SSL *tls = wire->links[index].tls = memory_required(SSL_new(wire->context));
    SSL_set_fd(tls, fd);
    SSL_set_connect_state(tls);
}

/* Whether a read or a write got anywhere. */
static bool progressed(const struct link *link, int result)
{
    int cause = SSL_get_error(link->tls, result);
    if (result <= 0 && cause != SSL_ERROR_WANT_READ && cause != SSL_ERROR_WANT_WRITE) {
        errx(1, "the server dropped a connection");
    }
    return result > 0;
}

static void flush(struct link *link)
{
    if (link->request.length > 0 &&
        progressed(link, SSL_write(link->tls, link->request.data, (int)link->request.length))) {
        buffer_finish(&link->request);
    }
}

void wire_send(struct wire *wire, size_t link, struct buffer *request)
{
    struct link *chosen = &wire->links[link];
    if (chosen->tls == NULL) {
        dial(wire, link);
    }
    chosen->request = *request;
    chosen->expects = true;
    *request = (struct buffer){0};
    buffer_truncate(&chosen->answer, 0);
    flush(chosen);
}

static bool parse(const struct buffer *text, struct answer *answer)
{
    const char *start = buffer_text(text);
    const char *blank = strstr(start, "\r\n\r\n");
    if (blank == NULL) {
        return false;
    }
    const char *length =
        memmem(start, (size_t)(blank - start), LENGTH_HEADER, strlen(LENGTH_HEADER));
    answer->status = strtol(start + strlen("HTTP/1.1"), NULL, 10);
    answer->body = blank + strlen("\r\n\r\n");
    answer->length = length != NULL ? strtoul(length + strlen(LENGTH_HEADER), NULL, 10) : 0;
    return (size_t)(answer->body - start) + answer->length <= text->length;
}

static bool advance(struct link *link, struct answer *answer)
{
    flush(link);
    while (link->expects && link->request.length == 0) {
        char record[RECORD_SIZE];
        int count = SSL_read(link->tls, record, sizeof(record));
        if (!progressed(link, count)) {
            break;
        }
        buffer_append(&link->answer, record, (size_t)count);
        if (parse(&link->answer, answer)) {
            link->expects = false;
            return true;
        }
    }
    return false;
}

bool wire_receive(struct wire *wire, bool wait, struct answer *answer)
{
    for (;;) {
        while (wire->next_event < wire->event_count) {
            answer->link = wire->events[wire->next_event++].data.u64;
            if (advance(&wire->links[answer->link], answer)) {
                return true;
            }
        }
        wire->next_event = 0;
        wire->event_count = epoll_wait(wire->poller, wire->events, EVENTS_AT_ONCE, wait ? -1 : 0);
        if (wire->event_count <= 0 && !wait) {
            return false;
        }
    }
}
