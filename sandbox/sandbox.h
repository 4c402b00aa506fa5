/* Running programs under a plan. If any layer cannot be applied, the program does not run. */
#pragma once

#include "sandbox/plan.h"

#include <sys/types.h>

struct sandbox_identity {
    uid_t uid;
    gid_t gid;
};

/* Who calls run as, inside and out: the caller, or an unprivileged stand-in for root. */
struct sandbox_identity sandbox_identity(void);

/* Whether PLAN_OVERLAY can work on the file systems of these two existing directories. */
bool sandbox_can_overlay(const char *source, const char *scratch);

struct sandbox;

#define AUTO_SANDBOX CLEANUP(sandbox_release)

/* The error names the layer that failed, and the fix. */
int sandbox_create(const struct sandbox_plan *plan, struct sandbox **sandbox, struct error *error);

/* Ends every call, waits until all their processes are gone, and sets `*sandbox` to NULL. */
void sandbox_release(struct sandbox **sandbox);

struct sandbox_command {
    const struct strings *argv; /* argv[0] is looked up in the command's own PATH. */
    const struct strings *environment;
    const char *directory;
    int streams[3];     /* Standard input, output and error; negative for /dev/null. */
    int64_t timeout_ms; /* 0: none. */
};

struct sandbox_outcome {
    int status; /* The exit status, or 128 + N for signal N. */
};

/* Runs one command, and returns when every process that it started is gone. */
int sandbox_run(struct sandbox *sandbox, const struct sandbox_command *command,
                struct sandbox_outcome *outcome, struct error *error);
