#include "agentd/recorder/link.h"

#include "agentd/recorder/welcome.h"
#include "common/base/channel.h"
#include "common/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>

struct recorder_link {
    int channel;
    struct link_welcome welcome;
    pthread_mutex_t lock;
    struct error failure; /* The first, which every later request repeats. */
};

int recorder_link_create(int channel, struct recorder_link **link, struct error *error)
{
    AUTO_CLOSE int owned = channel;
    AUTO_LINK_WELCOME struct link_welcome welcome = {0};
    /* A child that kept this open would hide our death from the recorder. */
    if (fcntl(owned, F_SETFD, FD_CLOEXEC) < 0) {
        return error_errno(error, "there is no connection to a recorder");
    }
    if (welcome_receive(owned, &welcome, error) < 0) {
        return -1;
    }
    if (welcome.session == NULL || welcome.user == NULL || welcome.log_path == NULL) {
        return error_set(error, "the host's welcome names no session");
    }
    *link = xmalloc(sizeof(**link));
    (*link)->channel = fd_steal(&owned);
    (*link)->welcome = welcome;
    welcome = (struct link_welcome){0};
    pthread_mutex_init(&(*link)->lock, NULL);
    return 0;
}

const struct link_welcome *recorder_link_welcome(const struct recorder_link *link)
{
    return &link->welcome;
}

static int exchange(int channel, const cJSON *body, struct error *error)
{
    AUTO_MESSAGE struct message answer = {0};
    /* A recorder that hung up may have said why first. */
    if (channel_send(channel, body, error) < 0 && error->number != EPIPE) {
        return -1;
    }
    error_clear(error);
    if (channel_expect(channel, "done", ANSWER_LIMIT, &answer, error) < 0) {
        return error->number == EPIPE ? error_set(error, "the recorder has stopped") : -1;
    }
    return 0;
}

static int request(struct recorder_link *link, const char *type, const cJSON *event,
                   struct error *error)
{
    AUTO_JSON cJSON *body = message_body(type);
    json_set(body, "event", json_copy(event));
    pthread_mutex_lock(&link->lock);
    if (!error_is_set(&link->failure) && exchange(link->channel, body, &link->failure) < 0) {
        error_wrap(&link->failure, "cannot record the session");
    }
    bool failed = error_is_set(&link->failure);
    if (failed) {
        *error = link->failure;
    }
    pthread_mutex_unlock(&link->lock);
    return failed ? -1 : 0;
}

int recorder_link_append(struct recorder_link *link, const cJSON *event, struct error *error)
{
    return request(link, "append", event, error);
}

int recorder_link_sync(struct recorder_link *link, struct error *error)
{
    return request(link, "sync", NULL, error);
}

int recorder_link_seal(struct recorder_link *link, const cJSON *end, struct error *error)
{
    return request(link, "seal", end, error);
}

void recorder_link_destroy(struct recorder_link *link)
{
    if (link != NULL) {
        fd_close(&link->channel);
        link_welcome_finish(&link->welcome);
        pthread_mutex_destroy(&link->lock);
        free(link);
    }
}
