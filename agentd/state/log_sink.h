/* Copying a sealed log to a directory or to syslog. docs/shipping.md gives both formats. */
#pragma once

#include "common/base/buffer.h"
#include "common/policy/settings.h"

#include <sys/types.h>

struct sink_copy {
    const char *session;
    int log;
    struct buffer envelope;
    mode_t mode;   /* Of the files in a directory. */
    int requester; /* A socket whose other end cancels the copy by hanging up, or -1. */
};

#define AUTO_SINK_COPY CLEANUP(sink_copy_finish)
#define SINK_COPY_INIT                           \
    {                                            \
        .log = -1, .mode = 0600, .requester = -1 \
    }

struct public_key;

/*
 * Opens the log and the seal of `copy->session` under a directory of logs, and fails unless they
 * verify under `key`.
 */
int sink_copy_open(struct sink_copy *copy, const char *logs, const struct public_key *key,
                   struct error *error);

/* Fails unless a sink can be written to. It makes a directory, to suit files of this mode. */
int sink_prepare(const struct policy_sink *sink, mode_t mode, struct error *error);

/* Writes to a prepared sink. The seal goes last, so it marks a whole copy. It may be repeated. */
int sink_write(const struct policy_sink *sink, const struct sink_copy *copy, struct error *error);

void sink_copy_finish(struct sink_copy *copy);
