#include "agentd/state/host_client.h"

#include "agentd/protocol/host_messages.h"
#include "agentd/protocol/session_info.h"
#include "agentd/state/enrolment_file.h"
#include "agentd/state/managed.h"
#include "common/base/channel.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/process.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum { PUBLIC_KEY_LIMIT = 4096 };

/* The session starts first, since whatever the host started would share its confinement. */
static int become_local_host(const char *directory, int client, bool with_session,
                             struct error *error)
{
    pid_t session = 0;
    int channel = with_session ? program_start_session(client, false, &session, error) : client;
    AUTO_FREE char *number = xasprintf("%d", session);
    const struct program_request request = {
        .program = PROGRAM_LOCAL_HOST,
        .arguments = {directory, number},
        .fds = {-1, -1, -1, [HOST_CHANNEL_FD] = channel, -1},
    };
    /* These wait until the host can pass them on. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    return channel < 0 ? -1 : program_become(&request, error);
}

/* Returns a channel to a new local host, or `with_session`, to the session that it records. */
static int start_local_host(const char *directory, bool with_session, struct error *error)
{
    int ends[2];
    if (program_descriptor(PROGRAM_LOCAL_HOST, error) < 0 || channel_pair(ends, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t child = fork();
    if (child == 0) {
        /* A second fork, so that the host is neither our child nor in our terminal's session. */
        pid_t host = setsid() < 0 || chdir("/") < 0 ? -1 : fork();
        if (host == 0 && become_local_host(directory, theirs, with_session, error) < 0) {
            channel_send_error(theirs, error);
        }
        _exit(host < 0 ? errno : 0);
    }
    int failure = child < 0 ? errno : process_wait(child);
    if (failure > 0) {
        errno = failure;
        return error_errno(error, "cannot start the recorder");
    }
    return fd_steal(&ours);
}

static int refuse_stopped(const struct host_place *place, struct error *error)
{
    if (place->managed) {
        error_set(
            error,
            "this machine is managed, and chock-agentd is not running. " MANAGED_START_ADVICE);
    } else {
        error_set(error,
                  "the chock-agentd that CHOCK_AGENT names is not running. "
                  "Start it with: chock-agentd serve --state %s",
                  place->directory);
    }
    error->number = ECONNREFUSED;
    return -1;
}

static int connect_to_monitor(const struct host_place *place, struct error *error)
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
        return error_set(error,
                         "the chock-agentd at %s is run by uid %u, and serves that user alone",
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
    AUTO_CLOSE int channel = place->is_served ? connect_to_monitor(place, error)
                                              : start_local_host(place->directory, false, error);
    /* A host that hung up has said why first. */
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
        return error->number == EPIPE ? error_set(error, "chock-agentd stopped before it answered")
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
    if (!place.is_served) {
        return start_local_host(place.directory, true, error);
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
    if (!place.is_served) {
        *info = (struct session_info){0};
        host_describe_user(place.directory, geteuid(), info);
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
    AUTO_CLOSE int channel = send_request(&place, HOST_SEAL, session, error);
    return channel < 0 ? -1 : await_done(channel, NULL, error);
}

int host_countersign(const char *session, const char *offered, struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    if (host_place_find(&place, error) < 0) {
        return -1;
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

static int read_enrolled_key(const char *directory, struct public_key *key, struct error *error)
{
    struct enrolment_file enrolled = {0};
    if (enrolment_file_load(directory, &enrolled, error) < 0) {
        return -1;
    }
    *key = enrolled.enrolment.key;
    enrolment_file_finish(&enrolled);
    return 0;
}

int host_trusted_key(const struct host_place *place, struct public_key *key, struct error *error)
{
    if (place->is_served) {
        return read_enrolled_key(place->directory, key, error);
    }
    AUTO_FREE char *private_path = path_join(place->directory, HOST_KEY);
    AUTO_FREE char *public_path = path_join(place->directory, HOST_PUBLIC_KEY_FILE);
    AUTO_BUFFER struct buffer stored = {0};
    if (access(private_path, F_OK) < 0) {
        return error_errno(error, "cannot find %s", private_path);
    }
    if (host_public_key_is_current(place->directory) &&
        file_read(public_path, PUBLIC_KEY_LIMIT, &stored, &(struct error){0}) == 0 &&
        public_key_from_pem(buffer_text(&stored), key, &(struct error){0}) == 0) {
        return 0;
    }
    AUTO_JSON cJSON *answer = NULL;
    AUTO_CLOSE int channel = send_request(place, HOST_PUBLIC_KEY, NULL, error);
    return channel < 0 || await_done(channel, &answer, error) < 0
               ? -1
               : public_key_from_pem(json_string_or(answer, "key", ""), key, error);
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
