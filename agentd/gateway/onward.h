/*
 * The far half of a forwarded request. It runs on a thread of its own, because the server's library
 * pulls an answer while the client's library pushes one.
 */
#pragma once

#include "agentd/gateway/forward.h"

#include <pthread.h>
#include <sys/types.h>

/* Set the first four fields, and leave the rest zero. */
struct onward {
    const struct forward_settings *settings;
    struct forward_exchange *exchange;
    struct http_client *sender;
    int client; /* Watched, so that a client who leaves ends the request. */

    bool running;
    bool failed; /* May be read once onward_read has given 0. */
    pthread_t thread;
    int ends[2]; /* The stream, from the thread to the reader. */
};

/* Sends the request. If that cannot begin, it is concluded as a failure. */
void onward_start(struct onward *onward);

/*
 * Waits for the next bytes of the stream, and with `peek` leaves them there. Gives 0 once the
 * exchange is concluded, and -1 if the client has left.
 */
ssize_t onward_read(struct onward *onward, char *bytes, size_t size, bool peek);

/* Cancels the request if it is not over, and waits until it is concluded. */
void onward_finish(struct onward *onward);
