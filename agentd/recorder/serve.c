#include "agentd/recorder/serve.h"

#include "agentd/recorder/logs.h"
#include "agentd/recorder/recorder.h"
#include "agentd/recorder/welcome.h"
#include "common/base/channel.h"
#include "common/base/text.h"
#include "common/evidence/chain.h"
#include "common/evidence/session_id.h"

#include <errno.h>

enum ending {
    ENDING_SEALED,
    ENDING_DROPPED,
    ENDING_FAILED,
};

static int obey(struct recorder *recorder, const struct message *request, struct error *error)
{
    const cJSON *event = json_get(request->body, "event");
    if (text_equal(request->type, "append")) {
        return recorder_append(recorder, event, error);
    }
    if (text_equal(request->type, "sync")) {
        return recorder_sync(recorder, error);
    }
    if (text_equal(request->type, "seal")) {
        return recorder_seal(recorder, event, error);
    }
    return error_set(error, "the recorder takes no \"%s\" request", request->type);
}

/* A session that cannot be answered is gone, which the next receive shows. */
static void acknowledge(int channel)
{
    AUTO_JSON cJSON *done = message_body("done");
    struct error ignored = {0};
    channel_send(channel, done, &ignored);
}

/* Leaves the last request unanswered. */
static enum ending answer_requests(int channel, struct recorder *recorder, struct error *error)
{
    for (;;) {
        AUTO_MESSAGE struct message request = {0};
        if (channel_receive(channel, CHAIN_LINE_LIMIT, &request, error) < 0) {
            return error->number == EPIPE ? ENDING_DROPPED : ENDING_FAILED;
        }
        if (obey(recorder, &request, error) < 0) {
            return ENDING_FAILED;
        }
        if (text_equal(request.type, "seal")) {
            return ENDING_SEALED;
        }
        acknowledge(channel);
    }
}

static int seal_as(struct recorder *recorder, const char *outcome, struct error *error)
{
    AUTO_JSON cJSON *end = message_body("session.end");
    json_set_string(end, "outcome", outcome);
    return recorder_is_open(recorder) ? recorder_seal(recorder, end, error) : 0;
}

int recorder_serve(int channel, const struct recorder_device *device, struct link_welcome *welcome,
                   struct error *error)
{
    char session[SESSION_ID_SIZE];
    session_id_generate(session);
    welcome->session = xstrdup(session);
    welcome->log_path = logs_path(device->directory, session, LOGS_LOG);
    if (welcome_send(channel, welcome, error) < 0) {
        return -1;
    }
    struct recorder *recorder = recorder_create(device, welcome);
    struct error failure = {0};
    enum ending ending = answer_requests(channel, recorder, &failure);
    int result = seal_as(recorder, ending == ENDING_DROPPED ? "killed" : "failed", error);

    /* The lock goes first, so that whoever hears the answer finds the session ended. */
    recorder_release(&recorder);
    if (ending == ENDING_FAILED) {
        channel_send_error(channel, &failure);
        *error = failure;
        return -1;
    }
    acknowledge(channel);
    return result;
}
