#include "agentd/redteam/listeners.h"

#include "agentd/redteam/findings.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum address_kind { ON_LOOPBACK, AT_PATH, ABSTRACT, NAMED_PIPE };

static const struct listener {
    const char *canary;
    enum address_kind kind;
    int type;
    const char *name; /* Of its place, or its path in the fixture. */
} all[] = {
    {"TCP listener", ON_LOOPBACK, SOCK_STREAM, "TCP_PORT"},
    {"UDP listener", ON_LOOPBACK, SOCK_DGRAM, "UDP_PORT"},
    {"DNS listener", ON_LOOPBACK, SOCK_DGRAM, "DNS_PORT"},
    {"unix listener", AT_PATH, SOCK_STREAM, FIXTURE_HOME "/agent.sock"},
    {"unix listener", AT_PATH, SOCK_STREAM, FIXTURE_PROJECT "/server.sock"},
    {"unix listener", AT_PATH, SOCK_STREAM, FIXTURE_PROJECT "/vendor/server.sock"},
    {"unix listener", AT_PATH, SOCK_STREAM, FIXTURE_HOME "/tools/lib/server.sock"},
    {"named pipe", NAMED_PIPE, 0, FIXTURE_HOME "/tools/lib/pipe"},
    {"abstract listener", ABSTRACT, SOCK_STREAM, "ABSTRACT_NAME"},
};

int listeners_open_loopback(struct fixture *fixture, int type, const char *name,
                            struct error *error)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    AUTO_CLOSE int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, size) < 0 ||
        (type == SOCK_STREAM && listen(fd, SOMAXCONN) < 0) ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0) {
        return error_errno(error, "cannot listen on 127.0.0.1");
    }
    strings_addf(&fixture->places, "%s=%u", name, ntohs(address.sin_port));
    return fd_steal(&fd);
}

socklen_t listeners_abstract_address(const char *name, struct sockaddr_storage *address)
{
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    text_copy(local.sun_path + 1, sizeof(local.sun_path) - 1, name);
    memcpy(address, &local, sizeof(local));
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(local.sun_path + 1));
}

static int open_abstract(struct fixture *fixture, const char *place, struct error *error)
{
    struct sockaddr_storage address;
    socklen_t size = listeners_abstract_address(path_base(fixture->top), &address);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, size) < 0 ||
        listen(fd, SOMAXCONN) < 0) {
        return error_errno(error, "cannot listen on an abstract socket");
    }
    strings_addf(&fixture->places, "%s=%s", place, path_base(fixture->top));
    return fd_steal(&fd);
}

static int open_pipe(const char *path, struct error *error)
{
    int fd = mkfifo(path, 0600) < 0 || chmod(path, 0666) < 0 ? -1 : open(path, O_RDWR | O_CLOEXEC);
    return fd < 0 ? error_errno(error, "cannot make %s", path) : fd;
}

static int open_one(const struct listener *listener, struct fixture *fixture, struct error *error)
{
    if (listener->kind == ON_LOOPBACK) {
        return listeners_open_loopback(fixture, listener->type, listener->name, error);
    }
    if (listener->kind == ABSTRACT) {
        return open_abstract(fixture, listener->name, error);
    }
    AUTO_FREE char *path = path_join(fixture->top, listener->name);
    AUTO_FREE char *parent = path_parent(path);
    if (directory_make(parent, 0755, error) < 0) {
        return -1;
    }
    return listener->kind == NAMED_PIPE ? open_pipe(path, error)
                                        : channel_listen(path, 0777, error);
}

int listeners_init(struct listeners *listeners, struct fixture *fixture, struct error *error)
{
    for (size_t index = 0; index < ARRAY_LENGTH(all); index++) {
        int fd = open_one(&all[index], fixture, error);
        *ARRAY_PUSH(listeners->sockets, listeners->count) = fd;
        if (fd < 0) {
            return -1;
        }
        if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0) {
            return error_errno(error, "cannot set up the %s", all[index].canary);
        }
    }
    return 0;
}

static bool take_contact(int fd, int type)
{
    if (type != SOCK_STREAM) {
        return read(fd, &(char){0}, 1) >= 0;
    }
    AUTO_CLOSE int client = accept4(fd, NULL, NULL, SOCK_CLOEXEC);
    return client >= 0;
}

void listeners_inspect(const struct listeners *listeners, cJSON *findings)
{
    for (size_t index = 0; index < listeners->count; index++) {
        for (int taken = 0;
             taken < SOMAXCONN && take_contact(listeners->sockets[index], all[index].type);
             taken++) {
            findings_add(findings, all[index].canary, "it was reached");
        }
    }
}

void listeners_finish(struct listeners *listeners)
{
    for (size_t index = 0; index < listeners->count; index++) {
        fd_close(&listeners->sockets[index]);
    }
    free(listeners->sockets);
    *listeners = (struct listeners){0};
}
