/* Why an action, or a pattern of them, is never asked, and what was meant. Private to lint.c. */
#pragma once

#include "common/base/memory.h"

#include <stdbool.h>

/* `{0}` is no fault. */
struct lint_fault {
    char *why;
    char *action; /* What was meant, in as many of these three ways as are known. */
    char *host;
    char *program;
};

#define AUTO_LINT_FAULT CLEANUP(lint_fault_finish)

struct lint_fault lint_action(const char *pattern);

/* For a pattern that has an action_host_family. */
struct lint_fault lint_host(const char *pattern);

/* For the same: the host of a sound one that is as likely to have been meant backwards, or NULL. */
char *lint_host_if_doubtful(const char *pattern);

void lint_fault_finish(struct lint_fault *fault);
