#include "agentd/ui/acp/agent_link.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { UNREAD_LIMIT = 32 << 20, DIAGNOSTIC_LIMIT = 4096 };

void agent_link_attach(struct agent_link *link, struct message *streams)
{
    link->message.limit = WIRE_MESSAGE_LIMIT;
    link->diagnostic.limit = DIAGNOSTIC_LIMIT;
    for (size_t index = 0; index < 3 && index < streams->fd_count; index++) {
        link->streams[index] = fd_steal(&streams->fds[index]);
        fcntl(link->streams[index], F_SETFL, O_NONBLOCK);
    }
}

void agent_link_send(struct agent_link *link, cJSON *message)
{
    if (link->streams[0] >= 0 && link->unsent.length < UNREAD_LIMIT) {
        json_write(&link->unsent, message);
        buffer_append_byte(&link->unsent, '\n');
    }
    json_release(&message);
}

void agent_link_watch(const struct agent_link *link, struct pollfd events[3])
{
    events[0] = (struct pollfd){link->unsent.length > 0 ? link->streams[0] : -1, POLLOUT, 0};
    events[1] = (struct pollfd){link->streams[1], POLLIN, 0};
    events[2] = (struct pollfd){link->streams[2], POLLIN, 0};
}

static void take_message(void *context, const struct buffer *line)
{
    struct agent_link *link = context;
    cJSON *refusal = NULL;
    AUTO_JSON cJSON *message = wire_parse(line, &refusal);
    if (message != NULL) {
        link->hear(link->context, message);
        return;
    }
    output_warning("the agent sent a bad message: %s",
                   json_string(json_get(refusal, "error"), "message"));
    agent_link_send(link, refusal);
}

static void take_diagnostic(void *context, const struct buffer *line)
{
    struct agent_link *link = context;
    text_replace(&link->last_diagnostic, buffer_text(line));
    output_note("the agent says: %s", buffer_text(line));
}

static bool read_some(struct agent_link *link, int stream)
{
    int count = stream == 1 ? wire_read(&link->message, link->streams[1], take_message, link)
                            : wire_read(&link->diagnostic, link->streams[2], take_diagnostic, link);
    if (count < 0) {
        fd_close(&link->streams[stream]);
    }
    return count > 0;
}

static void write_some(struct agent_link *link)
{
    ssize_t count = write(link->streams[0], buffer_text(&link->unsent) + link->sent,
                          link->unsent.length - link->sent);
    if (count < 0 && errno != EAGAIN && errno != EINTR) {
        fd_close(&link->streams[0]);
    }
    link->sent += count > 0 ? (size_t)count : 0;
    if (link->sent > link->unsent.length / 2) {
        buffer_consume(&link->unsent, link->sent);
        link->sent = 0;
    }
}

void agent_link_serve(struct agent_link *link, const struct pollfd events[3])
{
    if (events[0].revents != 0) {
        write_some(link);
    }
    for (int stream = 1; stream < 3; stream++) {
        if (events[stream].revents != 0) {
            read_some(link, stream);
        }
    }
}

void agent_link_drain(struct agent_link *link)
{
    for (int stream = 0; stream < 3; stream++) {
        while (stream > 0 && read_some(link, stream)) {
        }
        fd_close(&link->streams[stream]);
    }
}

void agent_link_finish(struct agent_link *link)
{
    for (int stream = 0; stream < 3; stream++) {
        fd_close(&link->streams[stream]);
    }
    buffer_finish(&link->unsent);
    buffer_finish(&link->message);
    buffer_finish(&link->diagnostic);
    free(STEAL(link->last_diagnostic));
    link->sent = 0;
}
