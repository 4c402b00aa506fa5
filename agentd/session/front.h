/*
 * The session's way to people: the front end that started it, and any `chock approve`. A thread of
 * its own listens to them. Every function here is safe from several threads.
 */
#pragma once

#include "common/base/channel.h"

struct front;

struct front_settings {
    int client;              /* Stays the caller's to close. */
    int recorder;            /* Only watched: when it hangs up, the session is cancelled. */
    const char *socket_path; /* Where `chock approve` connects. */
    bool client_can_ask;
    int64_t approval_timeout_ms; /* 0: the default, and no waiting for someone to connect. */
};

/* The caller must have blocked SIGTERM, SIGINT and SIGHUP in every thread: they now cancel. */
int front_create(const struct front_settings *settings, struct front **front, struct error *error);
void front_destroy(struct front *front);

enum note_level {
    NOTE_STATUS, /* Shown only on a terminal. */
    NOTE_PLAIN,
    NOTE_WARNING,
};

/* Tells the user something, on their standard error. The text may be untrusted, and many lines. */
void front_note(struct front *front, enum note_level level, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* As a plain note, but dropped if the front end is behind, so that it cannot hold the caller up. */
void front_note_if_ready(struct front *front, const char *format, ...) PRINTF_LIKE(2, 3);

/* Sends any message to the front end that started the session. */
int front_send(struct front *front, const cJSON *body, const int *fds, size_t fd_count,
               struct error *error);

/* Waits for that front end's next message of this type. Fails once the session is cancelled. */
int front_receive(struct front *front, const char *type, cJSON **body, struct error *error);

/*
 * Puts the model's query to the user, and waits for the "reply". No question is open meanwhile, or
 * the model could have the user type "y" just as one took the keyboard.
 */
int front_query(struct front *front, const cJSON *query, cJSON **reply, struct error *error);

#define FRONT_NO_TERMINAL "there is no terminal to ask on"

struct front_answer {
    char word[32];       /* What a person answered; "" if nobody did. */
    const char *method;  /* "terminal" or "approve". */
    const char *silence; /* Why nobody did. */
};

/* Puts a "question" message to everyone who can ask, and waits. One is open at a time. */
struct front_answer front_ask(struct front *front, cJSON *question);

bool front_has_question(struct front *front);

/* While set, every question is refused, the open one included: whoever asked has ended. */
void front_dismiss_questions(struct front *front, bool dismiss);

/* `limit` names the front end's own limit that the signal enforces, and is usually NULL. */
typedef void front_signal_handler(void *context, int number, const char *limit);

/*
 * While a handler is set, the user's signals go to it, on the listening thread; without one they
 * cancel. Losing the front end always cancels, and is SIGKILL to a handler. NULL removes it.
 */
void front_handle_signals(struct front *front, front_signal_handler *handler, void *context);

/* A cancelled session asks nothing more and is permitted nothing more. */
void front_cancel(struct front *front);
bool front_is_cancelled(struct front *front);

/* Cancels, and is SIGKILL to a handler. */
void front_terminate(struct front *front);

/* The same on a ceiling's word, so that the session ends as refused and not as interrupted. */
void front_stop(struct front *front);
bool front_is_stopped(const struct front *front);

/* Hangs up on a front end that is holding a write up, so that the writer can go on. */
void front_drop_if_stalled(struct front *front);
