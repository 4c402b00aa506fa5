#include "common/base/channel.h"

#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int) * CHANNEL_MAX_FDS)];
};

cJSON *message_body(const char *type)
{
    cJSON *body = json_object();
    json_set_string(body, "type", type);
    return body;
}

void message_finish(struct message *message)
{
    json_release(&message->body);
    for (size_t index = 0; index < message->fd_count; index++) {
        fd_close(&message->fds[index]);
    }
    *message = (struct message){0};
}

int channel_pair(int ends[2], struct error *error)
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0
               ? error_errno(error, "cannot make a socket pair")
               : 0;
}

/* A path too long for an address is reached through `*directory`, which must stay open. */
static int make_address(const char *path, struct sockaddr_un *address, int *directory)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (text_copy(address->sun_path, sizeof(address->sun_path), path)) {
        return 0;
    }
    AUTO_FREE char *parent = path_parent(path);
    *directory = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*directory < 0) {
        return -1;
    }
    AUTO_FREE char *brief = xasprintf("/proc/self/fd/%d/%s", *directory, path_base(path));
    errno = ENAMETOOLONG;
    return text_copy(address->sun_path, sizeof(address->sun_path), brief) ? 0 : -1;
}

int channel_listen(const char *path, unsigned mode, struct error *error)
{
    struct sockaddr_un address;
    AUTO_CLOSE int directory = -1;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* Nobody can connect before listen, so the mode is right from the first moment. */
    if (fd < 0 || make_address(path, &address, &directory) < 0 ||
        bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 || chmod(path, mode) < 0 ||
        listen(fd, SOMAXCONN) < 0) {
        return error_errno(error, "cannot listen on %s", path);
    }
    return fd_steal(&fd);
}

int channel_connect(const char *path, struct error *error)
{
    struct sockaddr_un address;
    AUTO_CLOSE int directory = -1;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || make_address(path, &address, &directory) < 0 ||
        connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0) {
        return error_errno(error, "cannot connect to %s", path);
    }
    return fd_steal(&fd);
}

int channel_peer_uid(int channel, unsigned *uid, struct error *error)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    if (getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0) {
        return error_errno(error, "cannot tell who is connected");
    }
    *uid = peer.uid;
    return 0;
}

int channel_send(int channel, const cJSON *body, struct error *error)
{
    return channel_send_fds(channel, body, NULL, 0, error);
}

int channel_send_fds(int channel, const cJSON *body, const int *fds, size_t fd_count,
                     struct error *error)
{
    uint32_t prefix = 0;
    AUTO_BUFFER struct buffer frame = {.limit = UINT32_MAX};
    buffer_append(&frame, &prefix, sizeof(prefix));
    json_write(&frame, body);
    if (frame.overflowed || fd_count > CHANNEL_MAX_FDS) {
        return error_set(error, "the message is too large to send");
    }
    prefix = htonl((uint32_t)(frame.length - sizeof(prefix)));
    memcpy(frame.data, &prefix, sizeof(prefix));

    union control control = {.space = {0}};
    for (size_t done = 0; done < frame.length;) {
        struct iovec part = {.iov_base = frame.data + done, .iov_len = frame.length - done};
        struct msghdr header = {.msg_iov = &part, .msg_iovlen = 1};
        if (done == 0 && fd_count > 0) {
            header.msg_control = &control;
            header.msg_controllen = CMSG_SPACE(sizeof(int) * fd_count);
            control.header.cmsg_level = SOL_SOCKET;
            control.header.cmsg_type = SCM_RIGHTS;
            control.header.cmsg_len = CMSG_LEN(sizeof(int) * fd_count);
            memcpy(CMSG_DATA(&control.header), fds, sizeof(int) * fd_count);
        }
        ssize_t count = TEMP_FAILURE_RETRY(sendmsg(channel, &header, MSG_NOSIGNAL));
        if (count < 0) {
            return error_errno(error, "cannot send a message");
        }
        done += (size_t)count;
    }
    return 0;
}

void channel_send_error(int channel, const struct error *failure)
{
    struct error ignored = {0};
    AUTO_JSON cJSON *body = message_body("error");
    json_set_string(body, "message", failure->message);
    channel_send(channel, body, &ignored);
}

/* Returns false if any descriptor was lost for want of room. */
static bool take_fds(struct msghdr *header, struct message *message)
{
    bool complete = (header->msg_flags & MSG_CTRUNC) == 0;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(header); part != NULL;
         part = CMSG_NXTHDR(header, part)) {
        if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) {
            continue;
        }
        for (size_t offset = 0; offset < part->cmsg_len - CMSG_LEN(0); offset += sizeof(int)) {
            int fd = -1;
            memcpy(&fd, CMSG_DATA(part) + offset, sizeof(fd));
            if (message->fd_count < CHANNEL_MAX_FDS) {
                message->fds[message->fd_count++] = fd;
            } else {
                close(fd);
                complete = false;
            }
        }
    }
    return complete;
}

static int receive_exactly(int channel, void *bytes, size_t length, struct message *message,
                           struct error *error)
{
    for (size_t done = 0; done < length;) {
        union control control;
        struct iovec part = {.iov_base = (char *)bytes + done, .iov_len = length - done};
        struct msghdr header = {
            .msg_iov = &part,
            .msg_iovlen = 1,
            .msg_control = &control,
            .msg_controllen = sizeof(control),
        };
        ssize_t count = TEMP_FAILURE_RETRY(recvmsg(channel, &header, MSG_CMSG_CLOEXEC));
        if (count == 0 || (count < 0 && errno == ECONNRESET)) {
            error_set(error, "the other process closed the connection");
            error->number = EPIPE;
            return -1;
        }
        if (count < 0) {
            return error_errno(error, "cannot receive a message");
        }
        if (!take_fds(&header, message)) {
            return error_set(error, "a message carries too many descriptors");
        }
        done += (size_t)count;
    }
    return 0;
}

int channel_receive(int channel, size_t limit, struct message *message, struct error *error)
{
    AUTO_MESSAGE struct message received = {0};
    uint32_t prefix = 0;
    if (receive_exactly(channel, &prefix, sizeof(prefix), &received, error) < 0) {
        return -1;
    }
    size_t length = ntohl(prefix);
    if (length > limit) {
        return error_set(error, "a message of %zu bytes is over the limit of %zu", length, limit);
    }
    AUTO_FREE char *text = xmalloc(length);
    if (receive_exactly(channel, text, length, &received, error) < 0) {
        return -1;
    }
    if (json_parse(text, length, &received.body, error) < 0 ||
        json_need_string(received.body, "type", &received.type, error) < 0) {
        return error_wrap(error, "malformed message");
    }
    *message = received;
    received = (struct message){0};
    return 0;
}

int channel_expect(int channel, const char *type, size_t limit, struct message *message,
                   struct error *error)
{
    if (channel_receive(channel, limit, message, error) < 0) {
        return -1;
    }
    if (text_equal(message->type, type)) {
        return 0;
    }
    if (text_equal(message->type, "error")) {
        error_set(error, "%s", json_string_or(message->body, "message", "an unexplained error"));
    } else {
        error_set(error, "expected a \"%s\" message, not \"%s\"", type, message->type);
    }
    message_finish(message);
    return -1;
}
