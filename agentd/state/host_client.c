#include "agentd/state/host_client.h"

#include "agentd/host/main/local_host.h"
#include "agentd/monitor/launch.h"
#include "agentd/protocol/host_messages.h"
#include "agentd/protocol/session_info.h"
#include "agentd/state/managed.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/path.h"

#include <errno.h>
#include <unistd.h>

static int refuse_stopped(const struct host_place *place, struct error *error)
{
    if (place->managed) {
        error_set(error,
                  "this machine is managed, and its agent is not running. " MANAGED_START_ADVICE);
    } else {
        error_set(error,
                  "the agent that CHOCK_AGENT names is not running. "
                  "Start it with: chock-agentd serve --state %s",
                  place->directory);
    }
    error->number = ECONNREFUSED;
    return -1;
}

static int connect_agent(const struct host_place *place, struct error *error)
{
    AUTO_FREE char *path =
        path_join(place->managed ? MANAGED_RUNTIME : place->directory, HOST_SOCKET);
    AUTO_CLOSE int channel = channel_connect(path, error);
    if (channel < 0 && (error->number == ENOENT || error->number == ECONNREFUSED)) {
        return refuse_stopped(place, error);
    }
    /* A session is handed our terminal and our environment. */
    unsigned uid = 0;
    if (channel < 0 || channel_peer_uid(channel, &uid, error) < 0) {
        return -1;
    }
    if (uid != (place->managed ? 0 : geteuid())) {
        return error_set(error, "the agent at %s is run by uid %u, and serves that user alone",
                         path, uid);
    }
    return fd_steal(&channel);
}

/* Returns the channel that the answer will come on. */
static int send_request(const struct host_place *place, const char *type, const char *session,
                        struct error *error)
{
    AUTO_JSON cJSON *request = message_body(type);
    json_set_integer(request, "version", HOST_PROTOCOL_VERSION);
    json_set_string(request, "session", session);
    AUTO_CLOSE int channel = connect_agent(place, error);
    /* An agent that hung up has said why first. */
    if (channel < 0 || (channel_send(channel, request, error) < 0 && error->number != EPIPE)) {
        return -1;
    }
    error_clear(error);
    return fd_steal(&channel);
}

/* `body` may be NULL. */
static int await_done(int channel, cJSON **body, struct error *error)
{
    AUTO_MESSAGE struct message answer = {0};
    if (channel_expect(channel, HOST_DONE, SESSION_INFO_LIMIT, &answer, error) < 0) {
        return error->number == EPIPE ? error_set(error, "the agent stopped before it answered")
                                      : -1;
    }
    if (body != NULL) {
        *body = STEAL(answer.body);
    }
    return 0;
}

int host_connect(struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    if (host_place_find(&place, error) < 0) {
        return -1;
    }
    if (!place.has_agent) {
        return local_host_start(place.directory, error);
    }
    AUTO_CLOSE int channel = send_request(&place, HOST_START, NULL, error);
    return channel < 0 || await_done(channel, NULL, error) < 0 ? -1 : fd_steal(&channel);
}

int host_fetch_ceilings(struct session_info *info, struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    if (host_place_find(&place, error) < 0) {
        return -1;
    }
    if (!place.has_agent) {
        *info = (struct session_info){0};
        launch_prepare_welcome(place.directory, geteuid(), info);
        return 0;
    }
    AUTO_CLOSE int channel = send_request(&place, HOST_CEILINGS, NULL, error);
    return channel < 0 ? -1 : session_info_receive(channel, info, NULL, error);
}

int host_seal_session(const char *session, struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    if (host_place_find(&place, error) < 0) {
        return -1;
    }
    if (!place.has_agent) {
        return local_host_seal(place.directory, session, error);
    }
    AUTO_CLOSE int channel = send_request(&place, HOST_SEAL, session, error);
    return channel < 0 ? -1 : await_done(channel, NULL, error);
}

int host_countersign(const char *session, const char *offered, struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    if (host_place_find(&place, error) < 0) {
        return -1;
    }
    if (!place.has_agent) {
        return local_host_countersign(place.directory, session, offered, error);
    }
    AUTO_JSON cJSON *offer = message_body(HOST_COUNTERSIGN);
    json_set_string(offer, "envelope", offered);
    AUTO_CLOSE int channel = send_request(&place, HOST_COUNTERSIGN, session, error);
    if (channel < 0 || await_done(channel, NULL, error) < 0 ||
        channel_send(channel, offer, error) < 0) {
        return -1;
    }
    return await_done(channel, NULL, error);
}

int host_fetch_status(const struct host_place *place, cJSON **report, struct error *error)
{
    AUTO_JSON cJSON *answer = NULL;
    cJSON *status = NULL;
    AUTO_CLOSE int channel = send_request(place, HOST_STATUS, NULL, error);
    if (channel < 0 || await_done(channel, &answer, error) < 0 ||
        json_need_object(answer, "status", &status, error) < 0) {
        return -1;
    }
    *report = json_copy(status);
    return 0;
}

int host_import(const struct host_place *place, const cJSON *files, int64_t *release,
                struct error *error)
{
    AUTO_JSON cJSON *answer = NULL;
    AUTO_JSON cJSON *mirror = message_body(HOST_MIRROR);
    json_set(mirror, "files", json_copy(files));
    AUTO_CLOSE int channel = send_request(place, HOST_IMPORT, NULL, error);
    if (channel < 0 || await_done(channel, NULL, error) < 0 ||
        channel_send(channel, mirror, error) < 0 || await_done(channel, &answer, error) < 0) {
        return -1;
    }
    return json_need_integer(answer, "release", release, error);
}
