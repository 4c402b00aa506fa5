/*
 * The project's hooks: programs that run in the sandbox, with no network, around an agent's acts.
 */
#pragma once

#include "agentd/session/core/confinement.h"
#include "agentd/session/gate/oversight.h"

/* The `tool` of the decision to run a hook. */
#define HOOK_TOOL "hook"

struct hook_trigger {
    enum policy_hook_event event;
    const char *tool; /* The rest may be NULL. */
    const char *action;
    const char *git_action; /* A further name of a command, such as git.push. */
    const cJSON *arguments;
    const char *model;
    const char *agent_kind;
    bool only_refusing; /* Leaves out the hooks that cannot refuse. */
};

/* With both NULL, go on. Going on permits nothing: the act still has to pass the gate. */
struct hook_verdict {
    char *refusal; /* Both are for the model, and name the hook. */
    char *note;
};

#define AUTO_HOOK_VERDICT CLEANUP(hook_verdict_finish)

/*
 * Needs the sandbox. Runs the trigger's hooks in order, up to the first refusal. A refusing hook
 * refuses unless it runs and exits 0. This fails only if the log does.
 */
int hooks_run(const struct oversight *oversight, const struct session_confinement *confinement,
              const struct hook_trigger *trigger, struct hook_verdict *verdict,
              struct error *error);

void hook_verdict_finish(struct hook_verdict *verdict);
