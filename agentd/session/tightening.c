#include "agentd/session/tightening.h"

#include "agentd/session/holdings.h"
#include "agentd/session/outgrown.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/policy/verdict.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

enum { STALL_CHECK_MS = 1000 };

struct tightening {
    struct session *session;
    pthread_t thread;
    int stop;
    int bell; /* The link's. */

    pthread_mutex_t collecting; /* Taken before the gate's lock. Also over `has_log`. */
    bool has_log;

    pthread_mutex_t lock;  /* Over everything below. Taken after the gate's lock. */
    struct policy *policy; /* The session's first, and the later ceilings. It has no promises. */
    struct holdings *holdings;
    int landlock_abi; /* The sandbox's; 0 until there is one. */
    char *latest;     /* Names the latest ceiling; NULL until one arrives. */
    struct error reason;
};

/* These three are called with the lock. The first reason stands. */
static void stop_session(struct tightening *tightening, const char *phrase)
{
    if (!error_is_set(&tightening->reason)) {
        error_record(&tightening->reason,
                     "the session was stopped, with any work kept: %s %s. Only the organisation "
                     "can change this.",
                     tightening->latest, phrase);
        front_stop(tightening->session->front);
        eventfd_write(tightening->bell, 1);
    }
}

static void review_use(struct tightening *tightening)
{
    struct policy_verdict verdict = {0};
    const char *lost = holdings_find_lost(tightening->holdings, tightening->policy, &verdict);
    if (lost != NULL) {
        AUTO_FREE char *place = verdict.rule != NULL
                                    ? policy_rule_place(verdict.source, verdict.rule)
                                    : xstrdup("no rule grants it");
        AUTO_FREE char *phrase = xasprintf("no longer allows %s (%s)", lost, place);
        stop_session(tightening, phrase);
    }
    if (tightening->landlock_abi > 0 &&
        tightening->landlock_abi < policy_settings(tightening->policy)->min_landlock_abi) {
        stop_session(tightening, "raises .min_landlock_abi above this kernel's");
    }
}

static void review_layer(struct tightening *tightening, const struct policy_layer *layer)
{
    const struct policy_rule *halt = outgrown_find_halt(layer);
    AUTO_FREE char *phrase = NULL;
    if (halt == NULL) {
        review_use(tightening);
        phrase = outgrown_describe(tightening->session, tightening->policy);
    } else if (halt->reason != NULL) {
        phrase = xasprintf("denies everything (%s) at line %zu", halt->reason, halt->line);
    } else {
        phrase = xasprintf("denies everything at line %zu", halt->line);
    }
    if (phrase != NULL) {
        stop_session(tightening, phrase);
    }
}

static int read_layer(const cJSON *offer, struct policy_layer **layer, struct error *error)
{
    const char *name = NULL;
    AUTO_FREE char *text = NULL;
    if (json_need_string(offer, "name", &name, error) < 0 ||
        json_need_bytes(offer, "text", &text, error) < 0) {
        return -1;
    }
    return policy_layer_parse(policy_layer_kind_of_target(name), name, text, strlen(text), layer,
                              error);
}

/* A ceiling that cannot be applied may forbid anything, so it stops the session too. */
static void take(struct tightening *tightening, cJSON *offer)
{
    const struct session *session = tightening->session;
    AUTO_LAYER struct policy_layer *layer = NULL;
    const char *name = json_string_or(offer, "name", "a ceiling");
    AUTO_FREE char *title =
        text_equal(name, LINK_REVOCATION)
            ? xstrdup("the organisation")
            : xasprintf("%s of release %" PRId64, name, json_integer(offer, "release", 0));
    struct error failure = {0};
    bool applied = read_layer(offer, &layer, &failure) == 0;
    cJSON_DeleteItemFromObjectCaseSensitive(offer, "text");
    applied = applied && gate_narrow(session->gate, layer, offer, &failure) == 0;

    pthread_mutex_lock(&tightening->lock);
    free(tightening->latest);
    tightening->latest = xstrdup(title);
    if (applied && policy_add(tightening->policy, layer, &failure) == 0) {
        review_layer(tightening, layer);
    } else {
        AUTO_FREE char *phrase = xasprintf("cannot be applied (%s)", failure.message);
        stop_session(tightening, phrase);
    }
    bool goes_on = !error_is_set(&tightening->reason);
    pthread_mutex_unlock(&tightening->lock);

    if (!applied) {
        recorder_link_append(session->link, offer, &failure);
    } else if (goes_on) {
        front_note_if_ready(session->front, "this session is now also under %s", title);
    }
}

static void collect(struct tightening *tightening, bool log_is_new)
{
    AUTO_JSON cJSON *offers = NULL;
    pthread_mutex_lock(&tightening->collecting);
    tightening->has_log |= log_is_new;
    eventfd_read(tightening->bell, &(eventfd_t){0});
    if (tightening->has_log &&
        recorder_link_collect(tightening->session->link, &offers, &(struct error){0}) < 0) {
        front_terminate(tightening->session->front);
    }
    cJSON *offer = NULL;
    JSON_EACH (offer, offers) {
        take(tightening, offer);
    }
    pthread_mutex_unlock(&tightening->collecting);
}

static void observe(void *context, const cJSON *event)
{
    struct tightening *tightening = context;
    const char *type = json_string(event, "type");
    pthread_mutex_lock(&tightening->lock);
    holdings_add(tightening->holdings, event);
    if (text_equal(type, "sandbox")) {
        tightening->landlock_abi = (int)json_integer(event, "landlock_abi", 0);
    }
    /* A call can be permitted before a ceiling arrives, and start after it. */
    if (tightening->latest != NULL &&
        (text_equal(type, "call.start") || text_equal(type, "sandbox"))) {
        review_use(tightening);
    }
    pthread_mutex_unlock(&tightening->lock);

    /* What came between the welcome and the log's opening binds before the first decision. */
    if (text_equal(type, "policy")) {
        collect(tightening, true);
    }
}

static bool is_stopped(struct tightening *tightening)
{
    pthread_mutex_lock(&tightening->lock);
    bool stopped = error_is_set(&tightening->reason);
    pthread_mutex_unlock(&tightening->lock);
    return stopped;
}

/* A suspended front end must not keep a stopped agent from ending its background commands. */
static void *await_ceilings(void *argument)
{
    struct tightening *tightening = argument;
    struct pollfd events[] = {{tightening->stop, POLLIN, 0}, {tightening->bell, POLLIN, 0}};
    while (events[0].revents == 0) {
        if (poll(events, ARRAY_LENGTH(events), is_stopped(tightening) ? STALL_CHECK_MS : -1) == 0) {
            front_drop_if_stalled(tightening->session->front);
        } else if (events[1].revents != 0) {
            collect(tightening, false);
        }
    }
    return NULL;
}

static void release(struct tightening *tightening)
{
    recorder_link_observe(tightening->session->link, NULL, NULL);
    holdings_destroy(tightening->holdings);
    policy_release(&tightening->policy);
    fd_close(&tightening->stop);
    free(tightening->latest);
    free(tightening);
}

int tightening_start(struct session *session, struct tightening **tightening, struct error *error)
{
    if (recorder_link_bell(session->link) < 0) {
        *tightening = NULL;
        return 0;
    }
    struct tightening *made = xmalloc(sizeof(*made));
    *made = (struct tightening){
        .session = session,
        .bell = recorder_link_bell(session->link),
        .collecting = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .policy = policy_copy(session->loaded.policy),
        .holdings = holdings_create(session->root, session->directory),
    };
    recorder_link_observe(session->link, observe, made);
    made->stop = eventfd(0, EFD_CLOEXEC);
    if (made->stop < 0 ||
        (errno = pthread_create(&made->thread, NULL, await_ceilings, made)) != 0) {
        error_errno(error, "cannot watch for new ceilings");
        release(made);
        return -1;
    }
    *tightening = made;
    return 0;
}

bool tightening_end(struct tightening *tightening, struct error *reason)
{
    if (tightening == NULL) {
        return false;
    }
    eventfd_write(tightening->stop, 1);
    pthread_join(tightening->thread, NULL);
    bool stopped = is_stopped(tightening);
    if (stopped) {
        *reason = tightening->reason;
    }
    release(tightening);
    return stopped;
}
