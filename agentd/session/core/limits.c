#include "agentd/session/core/limits.h"

#include "common/base/clock.h"
#include "common/policy/citation.h"

#include <sched.h>
#include <sys/param.h>
#include <unistd.h>

const char *limits_name(enum limit limit)
{
    static const char *const names[] = {[LIMIT_PROCESSES] = "limits.processes",
                                        [LIMIT_MEMORY] = "limits.memory",
                                        [LIMIT_DISK] = "limits.disk"};
    return names[limit];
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

/* What a percentage is a share of. */
static uint64_t whole_of(const struct session *session, enum limit limit)
{
    if (limit == LIMIT_DISK) {
        return session->runtime.free_disk;
    }
    return limit == LIMIT_MEMORY ? machine_memory() : machine_processors();
}

static void set_default(struct policy_amount *amount, uint64_t value)
{
    if (amount->absolute == 0 && amount->percent == 0) {
        amount->absolute = value;
    }
}

uint64_t limits_resolve(const struct session *session, const struct policy *policy,
                        enum limit limit)
{
    /* The defaults go in under the ceilings, which could otherwise raise them. */
    struct policy_limits defaults = session->config.limits;
    set_default(&defaults.processes, PLAN_DEFAULT_PROCESSES);
    set_default(&defaults.memory, MAX(session->runtime.free_memory / 4 * 3, machine_memory() / 4));
    set_default(&defaults.disk, session->runtime.free_disk / 2);
    if (limit != LIMIT_DISK) {
        struct policy_resources resources =
            policy_resolve_limits(policy, &defaults, machine_processors(), machine_memory());
        return limit == LIMIT_MEMORY ? resources.memory : resources.processes;
    }
    uint64_t disk = policy_amount_resolve(&defaults.disk, whole_of(session, limit));
    for (size_t position = 0; position < policy_layer_count(policy); position++) {
        const struct policy_layer *layer = policy_layer_at(policy, position);
        uint64_t stated = policy_amount_resolve(&layer->limits.disk, whole_of(session, limit));
        if (stated != 0 && (!policy_layer_kind_caps(layer->kind) || disk == 0 || stated < disk)) {
            disk = stated;
        }
    }
    return disk;
}

char *limits_cite(const struct session *session, enum limit limit)
{
    const struct policy *policy = session->loaded.policy;
    return policy_cite_setting(policy, limits_name(limit),
                               (double)limits_resolve(session, policy, limit),
                               whole_of(session, limit));
}

static int64_t resolve_up_to(const struct session *session, enum limit limit, uint64_t most)
{
    uint64_t resolved = limits_resolve(session, session->loaded.policy, limit);
    return (int64_t)MIN(resolved, most);
}

struct plan_limits limits_for_plan(struct session *session)
{
    /* Past these the kernel takes no value, and no machine could reach them. */
    const uint64_t most_processes = 4000000;
    const uint64_t most_bytes = UINT64_C(1) << 52;
    struct runtime *runtime = &session->runtime;
    if (runtime->first_sandbox_ms == 0) {
        runtime->first_sandbox_ms = clock_now_ms();
    }
    struct plan_limits limits = {
        .processes = resolve_up_to(session, LIMIT_PROCESSES, most_processes),
        .memory_bytes = resolve_up_to(session, LIMIT_MEMORY, most_bytes),
        .scratch_bytes = json_integer(session->request, "scratch_bytes", 0),
        .disk_bytes = resolve_up_to(session, LIMIT_DISK, most_bytes),
        .disk_since_ms = runtime->first_sandbox_ms,
        .disk_free_bytes = (int64_t)MIN(runtime->free_disk, most_bytes),
    };
    if (limits.processes == PLAN_DEFAULT_PROCESSES) {
        limits.processes = 0;
    }
    /* Scratch space is memory, and must leave room for the call that clears it. */
    int64_t scratch = limits.scratch_bytes > 0
                          ? limits.scratch_bytes
                          : (int64_t)(machine_memory() / 100 * PLAN_DEFAULT_SCRATCH_PERCENT);
    if (scratch > limits.memory_bytes / 2) {
        limits.scratch_bytes = (limits.memory_bytes + 1) / 2;
    }
    return limits;
}
