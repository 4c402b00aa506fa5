#include "agentd/host/fleet/sink_writer.h"

#include "agentd/host/fleet/side_process.h"
#include "agentd/protocol/host_messages.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/evidence/seal.h"
#include "common/history/session_id.h"

#define SINK_REQUEST "sink"

enum {
    SINK_MODE = 0640, /* So that a collector in the directory's group can read the files. */
    REQUEST_LIMIT = 4 * SEAL_LIMIT,
};

static int obey(int channel, struct message *request, struct error *error)
{
    AUTO_FREE char *path = NULL;
    AUTO_SINK_COPY struct sink_copy copy = {
        .session = json_string(request->body, "session"),
        .log = request->fd_count > 0 ? fd_steal(&request->fds[0]) : -1,
        .mode = SINK_MODE,
        .requester = channel,
    };
    buffer_append_text(&copy.envelope, json_string_or(request->body, "seal", ""));
    if (json_need_bytes(request->body, "path", &path, error) < 0) {
        return -1;
    }
    const struct policy_sink sink = {
        json_is_true(request->body, "syslog") ? POLICY_SINK_SYSLOG : POLICY_SINK_DIRECTORY, path};
    if (copy.log < 0) {
        return sink_prepare(&sink, SINK_MODE, error);
    }
    return session_id_is_valid(copy.session) ? sink_write(&sink, &copy, error)
                                             : error_set(error, "that is no session's log");
}

static void serve(int channel, const void *context)
{
    (void)context;
    AUTO_JSON cJSON *done = message_body(HOST_DONE);
    for (;;) {
        struct error error = {0};
        AUTO_MESSAGE struct message request = {0};
        if (channel_expect(channel, SINK_REQUEST, REQUEST_LIMIT, &request, &error) < 0) {
            return;
        }
        if (obey(channel, &request, &error) < 0 || channel_send(channel, done, &error) < 0) {
            channel_send_error(channel, &error);
        }
    }
}

int sink_writer_start(struct error *error)
{
    return side_process_start("chock-sinks", serve, NULL, error);
}

int sink_writer_ask(int channel, const struct policy_sink *sink, const struct sink_copy *copy,
                    struct error *error)
{
    AUTO_JSON cJSON *request = message_body(SINK_REQUEST);
    AUTO_MESSAGE struct message answer = {0};
    json_set_bytes(request, "path", sink->path);
    json_set_bool(request, "syslog", sink->kind == POLICY_SINK_SYSLOG);
    if (copy != NULL) {
        json_set_string(request, "session", copy->session);
        json_set_string(request, "seal", buffer_text(&copy->envelope));
    }
    if (channel_send_fds(channel, request, copy != NULL ? &copy->log : NULL, copy != NULL, error) <
        0) {
        return error_wrap(error,
                          "the process that writes to sinks has ended; restart chock-agentd");
    }
    return channel_expect(channel, HOST_DONE, HOST_MESSAGE_LIMIT, &answer, error);
}
