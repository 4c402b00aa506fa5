#include "agentd/recorder/serve.h"

#include "agentd/recorder/logs.h"
#include "agentd/recorder/recorder.h"
#include "agentd/recorder/welcome.h"
#include "common/base/channel.h"
#include "common/base/text.h"
#include "common/evidence/chain.h"
#include "common/evidence/session_id.h"

#include <errno.h>
#include <stdlib.h>

enum { MOST_OPEN_LOGS = 64 };

enum ending {
    ENDING_SEALED,
    ENDING_DROPPED,
    ENDING_FAILED,
};

/* The session's log, or a subagent's. */
struct open_log {
    struct link_welcome welcome; /* A subagent's owns only `session` and `log_path`. */
    struct recorder *recorder;
};

/* An agent waits for its subagent, so the open logs are a line of descent, the session's first. */
struct family {
    const struct recorder_device *device;
    struct open_log logs[MOST_OPEN_LOGS];
    size_t count;
};

static void name_log(const struct recorder_device *device, struct link_welcome *welcome)
{
    char session[SESSION_ID_SIZE];
    session_id_generate(session);
    welcome->session = xstrdup(session);
    welcome->log_path = logs_path(device->directory, session, LOGS_LOG);
}

static int open_child(struct family *family, const cJSON *start, cJSON *answer, struct error *error)
{
    if (family->count == MOST_OPEN_LOGS || !cJSON_IsObject(start)) {
        return error_set(error, "a subagent needs a start, and fewer than 64 ancestors");
    }
    const struct open_log *parent = &family->logs[family->count - 1];
    struct open_log *child = &family->logs[family->count++];
    child->welcome = parent->welcome;
    name_log(family->device, &child->welcome);
    child->recorder = recorder_create(family->device, &child->welcome);
    json_set_string(answer, "session", child->welcome.session);
    json_set_string(answer, "log_path", child->welcome.log_path);

    AUTO_JSON cJSON *mention = message_body("subagent.start");
    json_set_string(mention, "session", child->welcome.session);
    json_set_string(mention, "agent_kind", json_string(start, "agent_kind"));
    if (recorder_append(parent->recorder, mention, error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *linked = json_copy(start);
    cJSON *link = json_set(linked, "parent", json_object());
    json_set_string(link, "session", parent->welcome.session);
    json_set_string(link, "head", recorder_head(parent->recorder));
    json_set_string(link, "relation", "subagent");
    return recorder_append(child->recorder, linked, error);
}

static void release_youngest(struct family *family)
{
    struct open_log *log = &family->logs[--family->count];
    recorder_release(&log->recorder);
    if (family->count > 0) {
        free(log->welcome.session);
        free(log->welcome.log_path);
    }
}

static int seal_youngest(struct family *family, const cJSON *end, struct error *error)
{
    const struct open_log *log = &family->logs[family->count - 1];
    if (recorder_seal(log->recorder, end, error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *mention = message_body("subagent.end");
    json_set_string(mention, "session", log->welcome.session);
    json_set_string(mention, "head", recorder_head(log->recorder));
    json_set_string(mention, "outcome", json_string(end, "outcome"));
    /* The lock goes first, so that whoever hears the answer finds the session ended. */
    release_youngest(family);
    return family->count > 0
               ? recorder_append(family->logs[family->count - 1].recorder, mention, error)
               : 0;
}

static int obey(struct family *family, const struct message *request, cJSON *answer,
                struct error *error)
{
    const cJSON *event = json_get(request->body, "event");
    const char *session = json_string(request->body, "session");
    size_t index = session != NULL ? family->count - 1 : 0;
    while (index > 0 && !text_equal(family->logs[index].welcome.session, session)) {
        index--;
    }
    if (session != NULL && index == 0) {
        return error_set(error, "no subagent's log of that name is open");
    }
    if (text_equal(request->type, "append")) {
        return recorder_append(family->logs[index].recorder, event, error);
    }
    if (text_equal(request->type, "sync")) {
        return recorder_sync(family->logs[index].recorder, error);
    }
    if (index != family->count - 1) {
        return error_set(error, "a subagent's log is still open");
    }
    if (text_equal(request->type, "open")) {
        return open_child(family, event, answer, error);
    }
    if (text_equal(request->type, "seal")) {
        return seal_youngest(family, event, error);
    }
    return error_set(error, "the recorder takes no \"%s\" request", request->type);
}

/* Leaves a request that failed unanswered. */
static enum ending answer_requests(int channel, struct family *family, struct error *error)
{
    while (family->count > 0) {
        AUTO_MESSAGE struct message request = {0};
        AUTO_JSON cJSON *answer = message_body("done");
        if (channel_receive(channel, CHAIN_LINE_LIMIT, &request, error) < 0) {
            return error->number == EPIPE ? ENDING_DROPPED : ENDING_FAILED;
        }
        if (obey(family, &request, answer, error) < 0) {
            return ENDING_FAILED;
        }
        /* A session that cannot be answered is gone, which the next receive shows. */
        channel_send(channel, answer, &(struct error){0});
    }
    return ENDING_SEALED;
}

static int seal_the_rest(struct family *family, const char *outcome, struct error *error)
{
    AUTO_JSON cJSON *end = message_body("session.end");
    json_set_string(end, "outcome", outcome);
    int result = 0;
    for (size_t count = family->count; count > 0; count--) {
        if (recorder_is_open(family->logs[count - 1].recorder) &&
            seal_youngest(family, end, error) < 0) {
            result = -1;
        }
        if (family->count == count) {
            release_youngest(family);
        }
    }
    return result;
}

int recorder_serve(int channel, const struct recorder_device *device, struct link_welcome *welcome,
                   struct error *error)
{
    name_log(device, welcome);
    if (welcome_send(channel, welcome, error) < 0) {
        return -1;
    }
    struct family family = {.device = device, .logs[0].welcome = *welcome, .count = 1};
    family.logs[0].recorder = recorder_create(device, welcome);
    struct error failure = {0};
    enum ending ending = answer_requests(channel, &family, &failure);
    int result = seal_the_rest(&family, ending == ENDING_DROPPED ? "killed" : "failed", error);
    if (ending == ENDING_FAILED) {
        channel_send_error(channel, &failure);
        *error = failure;
        return -1;
    }
    return result;
}
