/*
 * The programs under libexec/chock, and how one process starts another.
 *
 * chock and chock-agentd open them all as they start, and every program that they start inherits
 * those descriptors. So a process that outlives an upgrade still runs programs of its own version.
 */
#pragma once

#include "common/base/error.h"

#include <sys/types.h>

enum program {
    PROGRAM_HOST,
    PROGRAM_LOCAL_HOST,
    PROGRAM_SESSION,
    PROGRAM_SANDBOX,
    PROGRAM_COUNT,
};

/* The descriptors that a program is given. The programs themselves follow these. */
enum {
    HOST_CHANNEL_FD = 3, /* To the monitor; for a local host, to its session or its client. */
    HOST_ROOT_FD = 4,    /* A managed machine's root.json. */
    SESSION_CLIENT_FD = 3,
    SESSION_RECORDER_FD = 4,
    PROGRAM_GIVEN_FDS = 5,
};

/* The option with which root starts a session process for another user. */
#define SESSION_FOR_CALLER "for-caller"

/*
 * Opens the programs, by their place relative to this one. A missing program is an error only when
 * something is to be started.
 */
void programs_open(void);

/* Takes them over from the parent instead, and names this process after its argv[0]. */
void programs_inherit(void);

/* Lends a program's descriptor. */
int program_descriptor(enum program program, struct error *error);
int program_find_sandbox(struct error *error);

struct program_request {
    enum program program;
    const char *arguments[4];   /* NULL-terminated, without the program's name. */
    int fds[PROGRAM_GIVEN_FDS]; /* /dev/null where negative. */
    bool without_environment;
};

/* Starts a program in / and away from our terminal. */
int program_start(const struct program_request *request, pid_t *pid, struct error *error);

/* Replaces this process with a program. It returns only on failure. */
int program_become(const struct program_request *request, struct error *error);

/*
 * Starts a session process that talks to `client`, and returns the host's end of its link. With
 * `for_caller` the process has no environment, and becomes the user who holds `client`.
 */
int program_start_session(int client, bool for_caller, pid_t *pid, struct error *error);
