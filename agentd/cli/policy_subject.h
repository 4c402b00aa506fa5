/* What `chock policy explain` is asked about: an action, a host, a URL or a program. */
#pragma once

#include "common/policy/policy.h"

struct policy_subject {
    char *action;
    const char *tool;    /* As given, or else run_command for anything but an action. */
    uint16_t fetch_port; /* See policy_decide_on_port. */
    struct strings also; /* For a host: its actions as a page to fetch and as a model endpoint. */
};

#define AUTO_POLICY_SUBJECT CLEANUP(policy_subject_finish)

/* `tool` may be NULL. The policy's rules settle whether a name such as deploy.sh is a program. */
int policy_subject_read(const char *text, const char *tool, const struct policy *policy,
                        struct policy_subject *subject, struct error *error);

void policy_subject_finish(struct policy_subject *subject);
