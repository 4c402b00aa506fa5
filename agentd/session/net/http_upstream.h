/*
 * The far half of a forwarded request. It runs on a thread of its own, because the server's library
 * pulls an answer while the client's library pushes one.
 */
#pragma once

#include "agentd/session/net/http_proxy.h"

#include <pthread.h>
#include <sys/types.h>

/* Set the first four fields, and leave the rest zero. */
struct http_upstream {
    const struct http_proxy_settings *settings;
    struct http_proxy_exchange *exchange;
    struct http_client *sender;
    int client; /* Watched, so that a client who leaves ends the request. */

    bool running;
    bool failed; /* May be read once http_upstream_read has given 0. */
    pthread_t thread;
    int ends[2]; /* The stream, from the thread to the reader. */
};

/* Sends the request. If that cannot begin, it is concluded as a failure. */
void http_upstream_start(struct http_upstream *upstream);

/*
 * Waits for the next bytes of the stream, and with `peek` leaves them there. Gives 0 once the
 * exchange is concluded, and -1 if the client has left.
 */
ssize_t http_upstream_read(struct http_upstream *upstream, char *bytes, size_t size, bool peek);

/* Cancels the request if it is not over, and waits until it is concluded. */
void http_upstream_finish(struct http_upstream *upstream);
