/* Starting trusted programs on the host. Nothing that an agent asks for goes through here. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

#include <sys/types.h>

struct process_request {
    const char *const *argv;
    const char *program;            /* NULL: look argv[0] up in our PATH. */
    const char *const *environment; /* NULL: ours. */
    const char *directory;          /* NULL: ours. */
    bool new_session;               /* Detach it from our terminal and its signals. */
};

/*
 * Starts a program with default signal handling. Its descriptor N is `fds[N]`, or /dev/null where
 * that is negative, and it inherits no other. At least 3 are given and at most 16.
 */
int process_start(const struct process_request *request, const int *fds, size_t fd_count,
                  pid_t *pid, struct error *error);

/* Waits for a child. Returns its exit status, 128 + N for signal N, or -1. */
int process_wait(pid_t pid);

struct process_result {
    int status;           /* As from process_wait. */
    struct buffer output; /* Set `output.limit` beforehand to cap it; 256 MiB otherwise. */
    struct buffer errors; /* The first 64 KiB or so. */
};

#define AUTO_PROCESS_RESULT CLEANUP(process_result_finish)

/* Runs a program on `input` to its end. A non-zero exit status is a result, not an error. */
int process_run(const struct process_request *request, const void *input, size_t input_length,
                struct process_result *result, struct error *error);

void process_result_finish(struct process_result *result);
