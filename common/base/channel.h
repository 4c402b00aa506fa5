/*
 * Messages between our own processes over a unix stream socket: a 4-byte big-endian length, then a
 * JSON object with a string "type". Descriptors may travel with a message. Callers serialise the
 * use of one socket by several threads.
 */
#pragma once

#include "common/base/json.h"

enum { CHANNEL_MAX_FDS = 8 };

struct message {
    cJSON *body;
    const char *type; /* Points into `body`. */
    int fds[CHANNEL_MAX_FDS];
    size_t fd_count;
};

#define AUTO_MESSAGE CLEANUP(message_finish)

/* A new body: {"type": type}. */
NEVER_NULL cJSON *message_body(const char *type);

/* Frees the body and closes the descriptors that were not taken with fd_steal. */
void message_finish(struct message *message);

int channel_pair(int ends[2], struct error *error);

/* Both return a descriptor, and take paths longer than a socket address holds. */
int channel_listen(const char *path, unsigned mode, struct error *error);
int channel_connect(const char *path, struct error *error);

/* The uid of the process at the other end. */
int channel_peer_uid(int channel, unsigned *uid, struct error *error);

/* Never raises SIGPIPE. The sender keeps its copies of `fds`. */
int channel_send(int channel, const cJSON *body, struct error *error);
int channel_send_fds(int channel, const cJSON *body, const int *fds, size_t fd_count,
                     struct error *error);

/* Sends {"type": "error", "message": ...}, as well as it can. */
void channel_send_error(int channel, const struct error *failure);

/* Waits for one message of at most `limit` bytes. `error->number` is EPIPE if the peer is gone. */
int channel_receive(int channel, size_t limit, struct message *message, struct error *error);

/* As channel_receive, but any other type fails, and an "error" message becomes the error. */
int channel_expect(int channel, const char *type, size_t limit, struct message *message,
                   struct error *error);
