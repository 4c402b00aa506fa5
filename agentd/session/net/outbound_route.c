#include "agentd/session/net/outbound_route.h"

#include "agentd/session/plan/forbidden_addresses.h"
#include "common/base/file.h"
#include "common/evidence/events.h"
#include "common/http/proxy.h"
#include "common/http/url.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <resolv.h>
#include <stdlib.h>
#include <string.h>

enum { CONNECT_TIMEOUT_MS = 30000 };

static void free_addresses(struct addrinfo **addresses)
{
    if (*addresses != NULL) {
        freeaddrinfo(*addresses);
    }
}

static int resolve(const char *name, struct addrinfo **addresses)
{
    /* A search domain would turn the approved name into another. The resolver is this thread's. */
    if (res_init() == 0 && strchr(name, '.') != NULL) {
        _res.options &= ~(unsigned long)(RES_DNSRCH | RES_DEFNAMES);
    }
    return getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, addresses);
}

static int pin(const struct addrinfo *addresses, const struct host_port *to, struct buffer *out,
               struct error *error)
{
    struct ifaddrs *own = NULL;
    if (getifaddrs(&own) < 0) {
        return error_errno(error, "cannot list this machine's addresses");
    }
    int result = 0;
    buffer_printf(out, "%s:%u:", to->host.name, to->port);
    for (const struct addrinfo *entry = addresses; entry != NULL; entry = entry->ai_next) {
        char text[NI_MAXHOST] = "";
        getnameinfo(entry->ai_addr, entry->ai_addrlen, text, sizeof(text), NULL, 0, NI_NUMERICHOST);
        const char *objection = address_objection(entry->ai_addr, own);
        if (objection != NULL) {
            result =
                error_set(error, "%s resolves to %s, which is %s", to->host.name, text, objection);
            error->kind = ERROR_BLOCKED;
            break;
        }
        bool is_v6 = entry->ai_family == AF_INET6;
        buffer_printf(out, "%s%s%s%s", entry == addresses ? "" : ",", is_v6 ? "[" : "", text,
                      is_v6 ? "]" : "");
    }
    freeifaddrs(own);
    return result;
}

char *outbound_route_object(const struct host_port *to)
{
    return xasprintf("%s, port %u", to->host.name, to->port);
}

int outbound_route_find(const struct permit *permit, const char *action, const struct host_port *to,
                        struct outbound_route *route, struct error *error)
{
    AUTO_FREE char *object = outbound_route_object(to);
    if (permit_require(permit, action, object, error) < 0) {
        return -1;
    }
    AUTO_FREE char *proxy = http_proxy_for(to->host.name, to->port, to->port != 80);
    CLEANUP(free_addresses) struct addrinfo *addresses = NULL;
    int failure = resolve(to->host.name, &addresses);
    if (failure != 0 && proxy == NULL) {
        return error_set(error, "cannot resolve %s: %s", to->host.name, gai_strerror(failure));
    }
    AUTO_BUFFER struct buffer pinned = {0};
    if (failure == 0 && pin(addresses, to, &pinned, error) < 0) {
        return -1;
    }
    route->proxy = STEAL(proxy);
    route->pinned = failure == 0 && !to->host.is_address ? buffer_steal(&pinned) : NULL;
    return 0;
}

static int check_stop(void *stop, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                      curl_off_t sent)
{
    (void)to_receive;
    (void)received;
    (void)to_send;
    (void)sent;
    return poll(&(struct pollfd){.fd = *(int *)stop, .events = POLLIN}, 1, 0) > 0;
}

/* libcurl races the addresses, and speaks CONNECT or SOCKS to a proxy. Then the socket is ours. */
int outbound_route_dial(const struct outbound_route *route, const struct host_port *to, int stop,
                        struct error *error)
{
    if (route->proxy != NULL && strncasecmp(route->proxy, "https:", 6) == 0) {
        return error_set(error, "the relay cannot use an https:// proxy; give its http:// address");
    }
    AUTO_FREE char *url = http_url_origin(&to->host, to->port, false);
    struct curl_slist *pinned =
        route->pinned != NULL ? memory_required(curl_slist_append(NULL, route->pinned)) : NULL;
    CURL *curl = memory_required(curl_easy_init());
    char detail[CURL_ERROR_SIZE] = "";
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(curl, CURLOPT_RESOLVE, pinned);
    curl_easy_setopt(curl, CURLOPT_PROXY, route->proxy != NULL ? route->proxy : "");
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_stop);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &stop);

    curl_socket_t connected = CURL_SOCKET_BAD;
    CURLcode code = curl_easy_perform(curl);
    if (code == CURLE_OK) {
        code = curl_easy_getinfo(curl, CURLINFO_ACTIVESOCKET, &connected);
    }
    AUTO_CLOSE int fd = code == CURLE_OK ? fcntl(connected, F_DUPFD_CLOEXEC, 3) : -1;
    curl_easy_cleanup(curl);
    curl_slist_free_all(pinned);
    if (fd < 0 || fcntl(fd, F_SETFL, 0) < 0) {
        return error_set(error, "cannot connect to %s:%u: %s", to->host.name, to->port,
                         detail[0] != '\0' ? detail : "the connection was closed at once");
    }
    return fd_steal(&fd);
}

struct http_request outbound_route_request(const struct outbound_route *route)
{
    return (struct http_request){.proxy = route->proxy != NULL ? route->proxy : "",
                                 .resolved = route->pinned};
}

cJSON *outbound_route_event(const char *action, const struct error *failure)
{
    cJSON *event = message_body(EVENT_CONNECTION);
    json_set_string(event, "action", action);
    if (error_is_set(failure)) {
        json_set_string(event, failure->kind == ERROR_BLOCKED ? "refusal" : "error",
                        failure->message);
    }
    return event;
}

void outbound_route_finish(struct outbound_route *route)
{
    free(STEAL(route->proxy));
    free(STEAL(route->pinned));
}
