#include "agentd/session/confine.h"

#include "agentd/denials/traced.h"
#include "agentd/network/named.h"
#include "agentd/network/trust.h"
#include "agentd/session/environment.h"
#include "agentd/session/masks.h"
#include "agentd/session/toolchains.h"
#include "common/base/text.h"
#include "common/policy/citation.h"
#include "sandbox/layer.h"

#include <sched.h>
#include <unistd.h>

/* Decides a feature of the sandbox. A refusal only means going without it. */
static int settle(const struct session *session, const char *action, bool *allowed,
                  struct error *error)
{
    struct policy_key key = {.action = action};
    *allowed = false;
    /* Nobody asked for a feature that no rule mentions, so there is no refusal to record. */
    if (policy_decide(session->loaded.policy, &key).rule == NULL) {
        return 0;
    }
    struct gate_request request = {.action = action, .nobody_to_ask = true};
    struct error failure = {0};
    AUTO_PERMIT struct permit *permit = NULL;
    *allowed = gate_pass(session->gate, &request, &permit, &failure) == 0;
    if (!*allowed && !gate_refused(&failure)) {
        *error = failure;
        return -1;
    }
    return 0;
}

/* Gives one of config.zon's lists, or an empty one if the policy refuses it. */
static int settle_list(const struct session *session, const char *name, const struct strings **list,
                       struct error *error)
{
    static const struct strings nothing = {0};
    AUTO_FREE char *action = xasprintf("sandbox.%s", name);
    bool allowed = true;
    if ((*list)->count > 0 && settle(session, action, &allowed, error) < 0) {
        return -1;
    }
    if (!allowed) {
        front_note(session->front, NOTE_WARNING,
                   ".%s in config.zon is ignored; see 'chock policy explain %s'", name, action);
        *list = &nothing;
    }
    return 0;
}

static uint64_t machine_memory(void)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static uint64_t machine_processors(void)
{
    cpu_set_t usable;
    long cpus = sched_getaffinity(0, sizeof(usable), &usable) == 0 ? CPU_COUNT(&usable)
                                                                   : sysconf(_SC_NPROCESSORS_ONLN);
    return (uint64_t)cpus;
}

struct policy_resources session_resolve_limits(const struct session *session,
                                               const struct policy *policy)
{
    /* The default goes in under the ceilings, which could otherwise raise it. */
    struct policy_limits defaults = session->config.limits;
    if (policy_amount_resolve(&defaults.processes, 1) == 0) {
        defaults.processes.absolute = PLAN_DEFAULT_PROCESSES;
    }
    return policy_resolve_limits(policy, &defaults, machine_processors(), machine_memory());
}

char *session_cite_limit(const struct session *session, bool of_memory)
{
    const struct policy *policy = session->loaded.policy;
    struct policy_resources limits = session_resolve_limits(session, policy);
    return of_memory ? policy_cite_setting(policy, "limits.memory", (double)limits.memory,
                                           machine_memory())
                     : policy_cite_setting(policy, "limits.processes", (double)limits.processes,
                                           machine_processors());
}

static void set_limits(const struct session *session, struct sandbox_plan *plan)
{
    struct policy_resources resources = session_resolve_limits(session, session->loaded.policy);
    if (resources.processes == PLAN_DEFAULT_PROCESSES) {
        resources.processes = 0;
    }

    /* Past these the kernel takes no value, and no machine could reach them. */
    const uint64_t most_processes = 4000000;
    const uint64_t most_memory = UINT64_C(1) << 52;
    plan->limits = (struct plan_limits){
        .processes =
            (int64_t)(resources.processes < most_processes ? resources.processes : most_processes),
        .memory_bytes = (int64_t)(resources.memory < most_memory ? resources.memory : most_memory),
        .scratch_bytes = json_integer(session->request, "scratch_bytes", 0),
    };
    /*
     * Scratch space is memory. Without a control group nothing else would count it, and with one
     * it must leave room for the call that clears it.
     */
    int64_t scratch = plan->limits.scratch_bytes > 0
                          ? plan->limits.scratch_bytes
                          : (int64_t)(machine_memory() / 100 * PLAN_DEFAULT_SCRATCH_PERCENT);
    if (plan->limits.memory_bytes > 0 && scratch > plan->limits.memory_bytes / 2) {
        plan->limits.scratch_bytes = (plan->limits.memory_bytes + 1) / 2;
    }
    plan->min_landlock_abi = policy_settings(session->loaded.policy)->min_landlock_abi;
}

static void warn_of_left_out(const struct session *session)
{
    const struct strings *left_out = sandbox_left_out(session->sandbox);
    for (size_t index = 0; index < left_out->count; index++) {
        front_note(session->front, NOTE_WARNING,
                   "the sandbox does not show %s: it cannot be overlaid, and has too many entries "
                   "to show one by one. Move it to a local disk, with no mounts inside it",
                   left_out->items[index]);
    }
}

int session_open_sandbox(struct session *session, struct error *error)
{
    AUTO_PLAN struct sandbox_plan plan = {0};
    const struct strings *read_paths = &session->config.read_paths;
    const struct strings *pass_env = &session->config.pass_env;
    if ((session->sandbox == NULL && sandbox_begin(&session->sandbox, error) < 0) ||
        settle(session, "sandbox.jit", &plan.allow_jit, error) < 0 ||
        settle(session, "sandbox.ptrace", &plan.allow_ptrace, error) < 0 ||
        settle_list(session, "read_paths", &read_paths, error) < 0 ||
        settle_list(session, "pass_env", &pass_env, error) < 0) {
        return -1;
    }
    set_limits(session, &plan);
    plan.private_files = secrets_count(session->secrets, POLICY_BIND_FILE);
    named_addresses(session->loaded.policy, &plan.addresses);

    const char *home = text_equal(session->home, "/") ? "/home/" SANDBOX_USER_NAME : session->home;
    plan_add_system(&plan, home);
    AUTO_GRANTS struct grants grants;
    grants_init(&grants, &plan, home, session->root, &session->welcome->own_directories);
    for (size_t index = 0; index < session->config.providers.count; index++) {
        grants_keep_secret(&grants, session->config.providers.items[index].token_file);
    }
    if (toolchains_add(&grants, read_paths, &session->runtime, error) < 0) {
        return -1;
    }
    workspace_add_to_plan(session->workspace, &plan);

    environment_build(&grants, pass_env, &session->environment);
    strings_addf(&session->environment, "PWD=%s", session->directory);
    strings_addf(&session->environment, "CHOCK_SESSION=%s", session->welcome->session);
    if (secrets_count(session->secrets, POLICY_BIND_HEADER) > 0 && session->authority == NULL &&
        authority_create(session->welcome->session, &session->authority, error) < 0) {
        return -1;
    }
    if (trust_add_to_plan(session->runtime.path, authority_certificate(session->authority), &plan,
                          &session->environment, error) < 0) {
        return -1;
    }
    if (session->extend_plan != NULL &&
        session->extend_plan(session->extend_context, &plan, error) < 0) {
        return -1;
    }
    /* These look through all that the plan shows, so nothing is added after them. */
    grants_mask_secrets(&grants);
    masks_add_denied_programs(&plan, session->loaded.policy);
    if (sandbox_complete(session->sandbox, &plan, error) < 0) {
        bool is_demanded = plan.min_landlock_abi > 0 && layer_blamed(error) == LAYER_LANDLOCK;
        return is_demanded ? policy_blame_setting(session->loaded.policy, "min_landlock_abi",
                                                  plan.min_landlock_abi, error)
                           : -1;
    }
    warn_of_left_out(session);
    if (json_is_true(session->request, "trace_files")) {
        session->traced =
            session->traced != NULL ? session->traced : traced_paths_create(session->root);
        sandbox_trace_files(session->sandbox, traced_paths_add, session->traced);
    }
    return 0;
}
