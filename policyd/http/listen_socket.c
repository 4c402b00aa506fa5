#include "policyd/http/listen_socket.h"

#include "common/base/file.h"
#include "common/base/text.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/utsname.h>

enum { BACKLOG = 4096 };

union socket_address {
    struct sockaddr any;
    struct sockaddr_in four;
    struct sockaddr_in6 six;
};

static void release_addresses(struct addrinfo **addresses)
{
    if (*addresses != NULL) {
        freeaddrinfo(*addresses);
    }
}

static int resolve(const char *address, struct addrinfo **found, struct error *error)
{
    const char *colon = strrchr(address, ':');
    uint64_t port = 0;
    if (colon == NULL || colon == address || !text_parse_unsigned(colon + 1, UINT16_MAX, &port)) {
        return error_set(error, "'%s' is no address to listen on: expected HOST:PORT", address);
    }
    size_t brackets = address[0] == '[' && colon[-1] == ']' ? 1 : 0;
    AUTO_FREE char *host = xstrndup(address + brackets, (size_t)(colon - address) - 2 * brackets);
    if (brackets == 0 && strchr(host, ':') != NULL) {
        return error_set(error, "write an IPv6 address in brackets, such as [::1]:8443");
    }
    struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    int code = getaddrinfo(host, colon + 1, &hints, found);
    return code == 0 ? 0 : error_set(error, "cannot listen on %s: %s", address, gai_strerror(code));
}

static char *make_url(const char *address, const union socket_address *bound)
{
    bool is_four = bound->any.sa_family == AF_INET;
    unsigned port = ntohs(is_four ? bound->four.sin_port : bound->six.sin6_port);
    bool is_wildcard = is_four ? bound->four.sin_addr.s_addr == htonl(INADDR_ANY)
                               : IN6_IS_ADDR_UNSPECIFIED(&bound->six.sin6_addr);
    struct utsname system;
    if (is_wildcard && uname(&system) == 0) {
        return xasprintf("https://%s:%u", system.nodename, port);
    }
    return xasprintf("https://%.*s:%u", (int)(strrchr(address, ':') - address), address, port);
}

int listen_socket_open(const char *address, char **url, struct error *error)
{
    CLEANUP(release_addresses) struct addrinfo *found = NULL;
    if (resolve(address, &found, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int on = 1;
    union socket_address bound = {.six = {0}};
    socklen_t length = sizeof(bound);
    /* Connections inherit TCP_NODELAY, without which each handshake waits on a delayed ACK. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) < 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, BACKLOG) < 0 ||
        getsockname(fd, &bound.any, &length) < 0) {
        error_errno(error, "cannot listen on %s", address);
        return error_advise(error, "Choose another address or port with --listen");
    }
    *url = make_url(address, &bound);
    return fd_steal(&fd);
}
