#include "sandbox/plan.h"

#include <stdlib.h>

void plan_add(struct sandbox_plan *plan, enum plan_kind kind, const char *target,
              const char *source)
{
    *ARRAY_PUSH(plan->entries, plan->entry_count) = (struct plan_entry){
        .kind = kind,
        .target = xstrdup(target),
        .source = source != NULL ? xstrdup(source) : NULL,
    };
}

void plan_add_overlay(struct sandbox_plan *plan, const char *target, const char *source,
                      const char *scratch, const char *upper)
{
    plan_add(plan, PLAN_OVERLAY, target, source);
    plan->entries[plan->entry_count - 1].upper = xstrdup(upper);
    plan->entries[plan->entry_count - 1].scratch = xstrdup(scratch);
}

void plan_add_cache(struct sandbox_plan *plan, const char *target, const char *source,
                    const char *scratch)
{
    plan_add_overlay(plan, target, source, scratch, "upper");
    plan->entries[plan->entry_count - 1].kind = PLAN_CACHE;
}

cJSON *plan_to_json(const struct sandbox_plan *plan)
{
    cJSON *json = json_object();
    cJSON *entries = json_set(json, "entries", json_array());
    for (size_t index = 0; index < plan->entry_count; index++) {
        const struct plan_entry *entry = &plan->entries[index];
        cJSON *item = json_push(entries, json_object());
        json_set_integer(item, "kind", entry->kind);
        json_set_bytes(item, "target", entry->target);
        json_set_bytes(item, "source", entry->source != NULL ? entry->source : "");
        json_set_bytes(item, "scratch", entry->scratch != NULL ? entry->scratch : "");
        json_set_bytes(item, "upper", entry->upper != NULL ? entry->upper : "");
    }
    json_set_strings(json, "addresses", &plan->addresses);
    json_set_integer(json, "processes", plan->limits.processes);
    json_set_integer(json, "memory_bytes", plan->limits.memory_bytes);
    json_set_integer(json, "scratch_bytes", plan->limits.scratch_bytes);
    json_set_integer(json, "disk_bytes", plan->limits.disk_bytes);
    json_set_integer(json, "disk_since_ms", plan->limits.disk_since_ms);
    json_set_integer(json, "disk_free_bytes", plan->limits.disk_free_bytes);
    json_set_integer(json, "private_files", plan->private_files);
    json_set_integer(json, "min_landlock_abi", plan->min_landlock_abi);
    json_set_bool(json, "allow_jit", plan->allow_jit);
    json_set_bool(json, "allow_ptrace", plan->allow_ptrace);
    return json;
}

static int entry_from_json(const cJSON *item, struct plan_entry *entry, struct error *error)
{
    int64_t kind = json_integer(item, "kind", -1);
    if (kind < PLAN_READ || kind > PLAN_READ_OWN) {
        return error_set(error, "a plan entry is of an unknown kind");
    }
    entry->kind = (enum plan_kind)kind;
    if (json_need_bytes(item, "target", &entry->target, error) < 0 ||
        json_need_bytes(item, "source", &entry->source, error) < 0 ||
        json_need_bytes(item, "scratch", &entry->scratch, error) < 0 ||
        json_need_bytes(item, "upper", &entry->upper, error) < 0) {
        return -1;
    }
    if (entry->target[0] != '/' || entry->target[1] == '\0') {
        return error_set(error, "'%s' cannot be a path in the sandbox", entry->target);
    }
    return 0;
}

int plan_from_json(const cJSON *json, struct sandbox_plan *plan, struct error *error)
{
    AUTO_PLAN struct sandbox_plan parsed = {
        .limits.disk_bytes = json_integer(json, "disk_bytes", 0),
        .limits.disk_since_ms = json_integer(json, "disk_since_ms", 0),
        .limits.disk_free_bytes = json_integer(json, "disk_free_bytes", 0),
        .private_files = (int)json_integer(json, "private_files", 0),
        .allow_jit = json_is_true(json, "allow_jit"),
        .allow_ptrace = json_is_true(json, "allow_ptrace"),
    };
    int64_t abi = 0;
    cJSON *entries = NULL;
    if (json_need_array(json, "entries", &entries, error) < 0 ||
        json_need_strings(json, "addresses", &parsed.addresses, error) < 0 ||
        json_need_integer(json, "processes", &parsed.limits.processes, error) < 0 ||
        json_need_integer(json, "memory_bytes", &parsed.limits.memory_bytes, error) < 0 ||
        json_need_integer(json, "scratch_bytes", &parsed.limits.scratch_bytes, error) < 0 ||
        json_need_integer(json, "min_landlock_abi", &abi, error) < 0) {
        return -1;
    }
    parsed.min_landlock_abi = (int)abi;
    JSON_FOR (item, entries) {
        if (entry_from_json(item, ARRAY_PUSH(parsed.entries, parsed.entry_count), error) < 0) {
            return -1;
        }
    }
    *plan = parsed;
    parsed = (struct sandbox_plan){0};
    return 0;
}

void plan_finish(struct sandbox_plan *plan)
{
    for (size_t index = 0; index < plan->entry_count; index++) {
        free(plan->entries[index].target);
        free(plan->entries[index].source);
        free(plan->entries[index].scratch);
        free(plan->entries[index].upper);
    }
    free(plan->entries);
    strings_finish(&plan->addresses);
    *plan = (struct sandbox_plan){0};
}
