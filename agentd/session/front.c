#include "agentd/session/front.h"

#include "agentd/session/protocol.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    DEFAULT_APPROVAL_TIMEOUT_MS = 5 * 60 * 1000,
    MAX_APPROVERS = 8,
    MAX_UNREAD = 64,
    ANSWER_LIMIT = 4096,
    APPROVER_PATIENCE_S = 2,
};

/* What the listening thread waits on. */
enum { WATCH_STOP, WATCH_SIGNALS, WATCH_RECORDER, WATCH_LISTENER, WATCH_CLIENT, WATCH_APPROVERS };

struct front {
    struct front_settings settings;
    pthread_t thread;
    _Atomic bool stopped;
    pthread_mutex_t asking;  /* Held for the whole of a question or a query. Taken first. */
    pthread_mutex_t sending; /* Over writes to the client, which may stall. Taken last. */

    pthread_mutex_t lock; /* Over everything below. Only the listening thread changes `watched`. */
    pthread_cond_t changed;
    int watched[WATCH_APPROVERS + MAX_APPROVERS];
    bool cancelled;
    bool dismissing;
    front_signal_handler *handler;
    void *context;
    cJSON *unread;
    const cJSON *question; /* The open one, or NULL. */
    int64_t question_id;
    struct front_answer answer;
};

static void cancel_locked(struct front *front)
{
    front->cancelled = true;
    pthread_cond_broadcast(&front->changed);
}

static void deliver_signal(struct front *front, int number, const char *limit)
{
    if (front->handler != NULL) {
        front->handler(front->context, number, limit);
    } else {
        cancel_locked(front);
    }
}

static void take_answer(struct front *front, const cJSON *body, const char *method)
{
    if (front->question != NULL && json_integer(body, "id", -1) == front->question_id) {
        text_copy(front->answer.word, sizeof(front->answer.word),
                  json_string_or(body, "answer", ANSWER_NO));
        front->answer.method = method;
        front->question = NULL;
    }
}

static void hear_client(struct front *front)
{
    struct error error = {0};
    AUTO_MESSAGE struct message message = {0};
    int result = channel_receive(front->settings.client, SESSION_MESSAGE_LIMIT, &message, &error);
    pthread_mutex_lock(&front->lock);
    if (result < 0 || cJSON_GetArraySize(front->unread) >= MAX_UNREAD) {
        front->watched[WATCH_CLIENT] = -1;
        cancel_locked(front);
        deliver_signal(front, SIGKILL, NULL);
    } else if (text_equal(message.type, "signal")) {
        deliver_signal(front, (int)json_integer(message.body, "number", SIGKILL),
                       json_string(message.body, "limit"));
    } else if (text_equal(message.type, "answer")) {
        take_answer(front, message.body, "terminal");
    } else {
        json_push(front->unread, STEAL(message.body));
    }
    pthread_cond_broadcast(&front->changed);
    pthread_mutex_unlock(&front->lock);
}

static void hear_approver(struct front *front, size_t slot)
{
    struct error error = {0};
    AUTO_MESSAGE struct message message = {0};
    int result = channel_expect(front->watched[slot], "answer", ANSWER_LIMIT, &message, &error);
    pthread_mutex_lock(&front->lock);
    if (result < 0) {
        fd_close(&front->watched[slot]);
    } else {
        take_answer(front, message.body, "approve");
    }
    pthread_cond_broadcast(&front->changed);
    pthread_mutex_unlock(&front->lock);
}

/* One that has stalled is cut off, since half a message would garble the next. */
static void tell_approver(int approver, const cJSON *body)
{
    struct error error = {0};
    if (approver >= 0 && channel_send(approver, body, &error) < 0) {
        shutdown(approver, SHUT_RDWR);
    }
}

static void admit_approver(struct front *front)
{
    static const struct timeval patience = {.tv_sec = APPROVER_PATIENCE_S};
    struct error error = {0};
    unsigned uid = 0;
    AUTO_CLOSE int fd = accept4(front->watched[WATCH_LISTENER], NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0 || channel_peer_uid(fd, &uid, &error) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0) {
        return;
    }
    size_t slot = WATCH_APPROVERS;
    while (slot < ARRAY_LENGTH(front->watched) && front->watched[slot] >= 0) {
        slot++;
    }
    if (uid != getuid() || slot == ARRAY_LENGTH(front->watched)) {
        error_set(&error, uid != getuid() ? "only the user who started a session can answer it"
                                          : "too many terminals are answering this session");
        channel_send_error(fd, &error);
        return;
    }
    pthread_mutex_lock(&front->lock);
    front->watched[slot] = fd_steal(&fd);
    AUTO_JSON cJSON *welcome = message_body("welcome");
    tell_approver(front->watched[slot], welcome);
    if (front->question != NULL) {
        tell_approver(front->watched[slot], front->question);
    }
    pthread_mutex_unlock(&front->lock);
}

static void hear_termination(struct front *front)
{
    pthread_mutex_lock(&front->lock);
    fd_close(&front->watched[WATCH_SIGNALS]);
    front->watched[WATCH_RECORDER] = -1;
    cancel_locked(front);
    deliver_signal(front, SIGKILL, NULL);
    pthread_mutex_unlock(&front->lock);
}

static void *listen_to_all(void *argument)
{
    struct front *front = argument;
    struct pollfd events[ARRAY_LENGTH(front->watched)] = {{0}};
    while (events[WATCH_STOP].revents == 0) {
        for (size_t slot = 0; slot < ARRAY_LENGTH(events); slot++) {
            events[slot] = (struct pollfd){.fd = front->watched[slot], .events = POLLIN};
        }
        events[WATCH_RECORDER].events = 0;
        poll(events, ARRAY_LENGTH(events), -1);
        if (events[WATCH_SIGNALS].revents != 0 || events[WATCH_RECORDER].revents != 0) {
            hear_termination(front);
        }
        if (events[WATCH_CLIENT].revents != 0) {
            hear_client(front);
        }
        for (size_t slot = WATCH_APPROVERS; slot < ARRAY_LENGTH(events); slot++) {
            if (events[slot].revents != 0) {
                hear_approver(front, slot);
            }
        }
        if (events[WATCH_LISTENER].revents != 0) {
            admit_approver(front);
        }
    }
    return NULL;
}

static void release(struct front *front)
{
    front->watched[WATCH_CLIENT] = -1;
    front->watched[WATCH_RECORDER] = -1;
    for (size_t slot = 0; slot < ARRAY_LENGTH(front->watched); slot++) {
        fd_close(&front->watched[slot]);
    }
    json_release(&front->unread);
    free(front);
}

static int start(struct front *front, struct error *error)
{
    sigset_t endings;
    sigemptyset(&endings);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGHUP);
    front->watched[WATCH_CLIENT] = front->settings.client;
    front->watched[WATCH_RECORDER] = front->settings.recorder;
    front->watched[WATCH_LISTENER] = channel_listen(front->settings.socket_path, 0600, error);
    if (front->watched[WATCH_LISTENER] < 0) {
        return -1;
    }
    if ((front->watched[WATCH_STOP] = eventfd(0, EFD_CLOEXEC)) < 0 ||
        (front->watched[WATCH_SIGNALS] = signalfd(-1, &endings, SFD_CLOEXEC)) < 0 ||
        (errno = pthread_create(&front->thread, NULL, listen_to_all, front)) != 0) {
        return error_errno(error, "cannot listen to the terminal");
    }
    return 0;
}

int front_create(const struct front_settings *settings, struct front **front, struct error *error)
{
    struct front *created = xmalloc(sizeof(*created));
    *created = (struct front){
        .settings = *settings,
        .asking = PTHREAD_MUTEX_INITIALIZER,
        .sending = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .unread = json_array(),
    };
    for (size_t slot = 0; slot < ARRAY_LENGTH(created->watched); slot++) {
        created->watched[slot] = -1;
    }
    if (start(created, error) < 0) {
        release(created);
        return -1;
    }
    *front = created;
    return 0;
}

void front_destroy(struct front *front)
{
    if (front != NULL) {
        eventfd_write(front->watched[WATCH_STOP], 1);
        pthread_join(front->thread, NULL);
        release(front);
    }
}

int front_send(struct front *front, const cJSON *body, const int *fds, size_t fd_count,
               struct error *error)
{
    pthread_mutex_lock(&front->sending);
    int result = channel_send_fds(front->settings.client, body, fds, fd_count, error);
    pthread_mutex_unlock(&front->sending);
    return result;
}

PRINTF_LIKE(2, 0)
static cJSON *make_note(enum note_level level, const char *format, va_list arguments)
{
    static const char *const levels[] = {"status", "plain", "warning"};
    AUTO_FREE char *text = xvasprintf(format, arguments);
    cJSON *note = message_body("note");
    json_set_string(note, "level", levels[level]);
    json_set_string(note, "text", text);
    return note;
}

void front_note(struct front *front, enum note_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_JSON cJSON *note = make_note(level, format, arguments);
    va_end(arguments);
    struct error nobody_listens = {0};
    front_send(front, note, NULL, 0, &nobody_listens);
}

void front_note_if_ready(struct front *front, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_JSON cJSON *note = make_note(NOTE_PLAIN, format, arguments);
    va_end(arguments);
    struct pollfd client = {.fd = front->settings.client, .events = POLLOUT};
    struct error nobody_listens = {0};
    if (pthread_mutex_trylock(&front->sending) == 0) {
        if (poll(&client, 1, 0) > 0) {
            channel_send(client.fd, note, &nobody_listens);
        }
        pthread_mutex_unlock(&front->sending);
    }
}

int front_receive(struct front *front, const char *type, cJSON **body, struct error *error)
{
    cJSON *found = NULL;
    pthread_mutex_lock(&front->lock);
    while (!front->cancelled) {
        JSON_EACH (found, front->unread) {
            if (text_equal(json_string(found, "type"), type)) {
                break;
            }
        }
        if (found != NULL) {
            *body = cJSON_DetachItemViaPointer(front->unread, found);
            break;
        }
        pthread_cond_wait(&front->changed, &front->lock);
    }
    pthread_mutex_unlock(&front->lock);
    return found != NULL ? 0 : error_set(error, "the session was interrupted");
}

static bool someone_can_answer(const struct front *front)
{
    bool found = front->settings.client_can_ask || front->settings.approval_timeout_ms > 0;
    for (size_t slot = WATCH_APPROVERS; slot < ARRAY_LENGTH(front->watched); slot++) {
        found = found || front->watched[slot] >= 0;
    }
    return found;
}

/* Called with the lock, which it gives up while it writes to the client. */
static void tell_askers(struct front *front, const cJSON *body)
{
    for (size_t slot = WATCH_APPROVERS; slot < ARRAY_LENGTH(front->watched); slot++) {
        tell_approver(front->watched[slot], body);
    }
    if (front->settings.client_can_ask) {
        struct error the_listener_will_notice = {0};
        pthread_mutex_unlock(&front->lock);
        front_send(front, body, NULL, 0, &the_listener_will_notice);
        pthread_mutex_lock(&front->lock);
    }
}

/* Returns why the question got no answer, or NULL if it got one. */
static const char *await_answer(struct front *front)
{
    int64_t timeout = front->settings.approval_timeout_ms;
    int64_t end = clock_monotonic_ms() + (timeout > 0 ? timeout : DEFAULT_APPROVAL_TIMEOUT_MS);
    struct timespec deadline = {.tv_sec = end / 1000, .tv_nsec = end % 1000 * 1000000};
    while (front->question != NULL) {
        if (front->cancelled) {
            return "the session was interrupted";
        }
        if (front->dismissing) {
            return "the command ended first";
        }
        if (!someone_can_answer(front)) {
            return FRONT_NO_TERMINAL;
        }
        if (clock_timeout_until(end) == 0) {
            return "nobody answered in time";
        }
        pthread_cond_clockwait(&front->changed, &front->lock, CLOCK_MONOTONIC, &deadline);
    }
    return NULL;
}

struct front_answer front_ask(struct front *front, cJSON *question)
{
    pthread_mutex_lock(&front->asking);
    if (!front->settings.client_can_ask && front->settings.approval_timeout_ms > 0) {
        front_note(front, NOTE_PLAIN, "%s needs approval; answer with 'chock approve'",
                   json_string_or(question, "action", "an action"));
    }
    pthread_mutex_lock(&front->lock);
    json_set_integer(question, "id", ++front->question_id);
    front->answer = (struct front_answer){0};
    front->question = question;
    if (!front->dismissing && !front->cancelled) {
        tell_askers(front, question);
    }
    const char *silence = await_answer(front);
    front->question = NULL;
    struct front_answer answer = front->answer;
    answer.silence = silence;

    AUTO_JSON cJSON *withdrawn = message_body("withdrawn");
    json_set_integer(withdrawn, "id", front->question_id);
    json_set_string(withdrawn, "why", silence != NULL ? silence : "answered on another terminal");
    tell_askers(front, withdrawn);
    pthread_mutex_unlock(&front->lock);
    pthread_mutex_unlock(&front->asking);
    return answer;
}

int front_query(struct front *front, const cJSON *query, cJSON **reply, struct error *error)
{
    pthread_mutex_lock(&front->asking);
    int result = front_send(front, query, NULL, 0, error) < 0
                     ? -1
                     : front_receive(front, "reply", reply, error);
    pthread_mutex_unlock(&front->asking);
    return result;
}

void front_handle_signals(struct front *front, front_signal_handler *handler, void *context)
{
    pthread_mutex_lock(&front->lock);
    front->handler = handler;
    front->context = context;
    if (handler != NULL && front->cancelled) {
        handler(context, SIGKILL, NULL);
    }
    pthread_mutex_unlock(&front->lock);
}

bool front_has_question(struct front *front)
{
    pthread_mutex_lock(&front->lock);
    bool open = front->question != NULL;
    pthread_mutex_unlock(&front->lock);
    return open;
}

void front_dismiss_questions(struct front *front, bool dismiss)
{
    pthread_mutex_lock(&front->lock);
    front->dismissing = dismiss;
    pthread_cond_broadcast(&front->changed);
    pthread_mutex_unlock(&front->lock);
}

void front_cancel(struct front *front)
{
    pthread_mutex_lock(&front->lock);
    cancel_locked(front);
    pthread_mutex_unlock(&front->lock);
}

void front_terminate(struct front *front)
{
    pthread_mutex_lock(&front->lock);
    cancel_locked(front);
    deliver_signal(front, SIGKILL, NULL);
    pthread_mutex_unlock(&front->lock);
}

void front_stop(struct front *front)
{
    front->stopped = true;
    front_terminate(front);
}

bool front_is_stopped(const struct front *front)
{
    return front->stopped;
}

void front_drop_if_stalled(struct front *front)
{
    struct pollfd client = {.fd = front->settings.client, .events = POLLOUT};
    if (poll(&client, 1, 0) == 0) {
        shutdown(client.fd, SHUT_RDWR);
    }
}

bool front_is_cancelled(struct front *front)
{
    pthread_mutex_lock(&front->lock);
    bool cancelled = front->cancelled;
    pthread_mutex_unlock(&front->lock);
    return cancelled;
}
