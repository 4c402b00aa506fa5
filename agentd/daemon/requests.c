#include "agentd/daemon/requests.h"

#include "agentd/host/launch.h"
#include "agentd/host/place.h"
#include "agentd/host/protocol.h"
#include "agentd/recorder/recorder.h"
#include "agentd/recorder/serve.h"
#include "agentd/recorder/welcome.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/evidence/session_id.h"

#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

enum { REQUEST_TIMEOUT_SECONDS = 5 };

/* Fails, and so starts no session, unless there is a verified ceiling to hand over. */
static int prepare_welcome(const struct agent *agent, struct link_welcome *welcome,
                           struct error *error)
{
    AUTO_FLEET_CEILINGS struct fleet_ceilings ceilings = {0};
    if (host_check_unmanaged(error) < 0 || fleet_ceilings(agent->fleet, &ceilings, error) < 0) {
        return -1;
    }
    launch_prepare_welcome(agent->device.directory, geteuid(), welcome);
    welcome->org = xstrdup(fleet_org(agent->fleet));
    welcome->release = ceilings.release;
    for (size_t index = 0; index < ceilings.count; index++) {
        welcome_add_ceiling(welcome, ceilings.items[index].name, ceilings.items[index].text);
    }
    strings_add_vector(&welcome->warnings, strings_vector(&ceilings.warnings));
    return 0;
}

static int send_done(int channel, struct error *error)
{
    AUTO_JSON cJSON *done = message_body(AGENT_DONE);
    return channel_send(channel, done, error);
}

static int host_session(const struct agent *agent, struct worker *worker, int *channel,
                        struct error *error)
{
    AUTO_LINK_WELCOME struct link_welcome welcome = {0};
    if (prepare_welcome(agent, &welcome, error) < 0 || send_done(*channel, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int link = worker_launch_session(worker, *channel, error);
    if (link < 0) {
        return -1;
    }
    fd_close(channel);
    struct error failure = {0};
    if (recorder_serve(link, &agent->device, &welcome, &failure) < 0) {
        error_wrap(&failure, "session %s", welcome.session);
        agent->report(failure.message);
    }
    return 0;
}

static int send_ceilings(const struct agent *agent, int channel, struct error *error)
{
    AUTO_LINK_WELCOME struct link_welcome welcome = {0};
    return prepare_welcome(agent, &welcome, error) < 0 ? -1
                                                       : welcome_send(channel, &welcome, error);
}

static int seal_session(const struct agent *agent, int channel, const char *session,
                        struct error *error)
{
    if (!session_id_is_valid(session)) {
        return error_set(error, "\"session\" must be a session id");
    }
    return recorder_recover(&agent->device, session, error) < 0 ? -1 : send_done(channel, error);
}

static int set_timeout(int channel, time_t seconds, struct error *error)
{
    const struct timeval timeout = {.tv_sec = seconds};
    if (setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) < 0 ||
        setsockopt(channel, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) < 0) {
        return error_errno(error, "cannot set a timeout");
    }
    return 0;
}

static int answer(const struct agent *agent, struct worker *worker, int *channel,
                  struct error *error)
{
    unsigned uid = 0;
    if (channel_peer_uid(*channel, &uid, error) < 0) {
        return -1;
    }
    if (uid != geteuid()) {
        return error_set(error, "this agent serves uid %u alone", (unsigned)geteuid());
    }
    AUTO_MESSAGE struct message request = {0};
    if (set_timeout(*channel, REQUEST_TIMEOUT_SECONDS, error) < 0 ||
        channel_receive(*channel, AGENT_MESSAGE_LIMIT, &request, error) < 0 ||
        json_need_version(request.body, AGENT_PROTOCOL_VERSION, error) < 0) {
        return error_wrap(error, "the agent cannot read the request");
    }
    if (text_equal(request.type, AGENT_START)) {
        /* The session process takes the socket over, and waits on it for as long as it likes. */
        return set_timeout(*channel, 0, error) < 0 ? -1
                                                   : host_session(agent, worker, channel, error);
    }
    if (text_equal(request.type, AGENT_CEILINGS)) {
        return send_ceilings(agent, *channel, error);
    }
    if (text_equal(request.type, AGENT_SEAL)) {
        return seal_session(agent, *channel, json_string(request.body, "session"), error);
    }
    return error_set(error, "the agent takes no \"%s\" request; upgrade it", request.type);
}

void agent_answer(struct worker *worker, int *channel, void *context)
{
    struct error error = {0};
    if (answer(context, worker, channel, &error) < 0) {
        channel_send_error(*channel, &error);
    }
}
