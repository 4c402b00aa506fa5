/*
 * bench-bare PEM SIZE: the least that libmicrohttpd can do to hold polls and wake them. It listens
 * on 127.0.0.1 and prints its port. A connection's first POST is answered with SIZE bytes, and
 * later ones are held until GET /wake. GET /held counts those.
 */
#include "common/base/file.h"
#include "common/base/text.h"
#include "tests/bench/fleet/device.h"

#include <arpa/inet.h>
#include <err.h>
#include <microhttpd.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_HELD = 25000, PEM_LIMIT = 64 << 10, LIFETIME_S = 900 };

struct bare {
    pthread_mutex_t mutex;
    struct MHD_Connection *held[MAX_HELD];
    size_t held_count;
    struct MHD_Response *offer;
    unsigned release;
    size_t size;
};

static struct MHD_Response *make_response(char *text)
{
    return memory_required(
        MHD_create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE));
}

static void wake(struct bare *bare)
{
    if (bare->offer != NULL) {
        MHD_destroy_response(bare->offer);
    }
    bare->offer = make_response(xasprintf("{\"release\":%u,\"cursor\":\"%064d\",\".org.zon\":%*d}",
                                          ++bare->release, 0, (int)bare->size, 0));
    for (size_t index = 0; index < bare->held_count; index++) {
        MHD_resume_connection(bare->held[index]);
    }
    bare->held_count = 0;
}

/* Each connection remembers the release that it was last given. */
static void on_connection(void *context, struct MHD_Connection *connection, void **release,
                          enum MHD_ConnectionNotificationCode code)
{
    (void)context;
    (void)connection;
    free(*release);
    *release = code == MHD_CONNECTION_NOTIFY_STARTED ? xmalloc(sizeof(unsigned)) : NULL;
}

static enum MHD_Result answer(struct bare *bare, struct MHD_Connection *connection,
                              const char *path)
{
    unsigned *known =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (text_equal(path, "/wake") || text_equal(path, "/held")) {
        struct MHD_Response *count = make_response(xasprintf("%zu", bare->held_count));
        if (text_equal(path, "/wake")) {
            wake(bare);
        }
        enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, count);
        MHD_destroy_response(count);
        return result;
    }
    if (*known != bare->release) {
        *known = bare->release;
        return MHD_queue_response(connection, MHD_HTTP_OK, bare->offer);
    }
    MHD_suspend_connection(connection);
    bare->held[bare->held_count++] = connection;
    return MHD_YES;
}

static enum MHD_Result on_progress(void *context, struct MHD_Connection *connection,
                                   const char *path, const char *method, const char *version,
                                   const char *piece, size_t *piece_length, void **slot)
{
    (void)method;
    (void)version;
    (void)piece;
    struct bare *bare = context;
    if (*slot == NULL || *piece_length != 0) {
        *slot = bare;
        *piece_length = 0;
        return MHD_YES;
    }
    pthread_mutex_lock(&bare->mutex);
    enum MHD_Result result = answer(bare, connection, path);
    pthread_mutex_unlock(&bare->mutex);
    return result;
}

int main(int argc, char **argv)
{
    static struct bare bare = {.mutex = PTHREAD_MUTEX_INITIALIZER};
    if (argc != 3) {
        errx(2, "usage: PEM SIZE");
    }
    struct error error = {0};
    struct buffer pem = {0};
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    must(file_read(argv[1], PEM_LIMIT, &pem, &error), &error);
    bare.size = number_argument(argv[2], 1, 1 << 20);
    wake(&bare);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    /* clang-format off */
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_TLS | MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL,
        on_progress, &bare,
        MHD_OPTION_SOCK_ADDR, &address,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, NULL,
        MHD_OPTION_HTTPS_MEM_CERT, pem.data,
        MHD_OPTION_HTTPS_MEM_KEY, pem.data,
        MHD_OPTION_THREAD_POOL_SIZE, 2U,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_HELD,
        MHD_OPTION_END);
    /* clang-format on */
    if (daemon == NULL) {
        errx(1, "libmicrohttpd cannot start");
    }
    printf("%u\n", MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    fflush(stdout);
    sleep(LIFETIME_S);
    _exit(1); /* The library cannot be stopped while it holds a connection. */
}
