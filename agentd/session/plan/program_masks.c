#include "agentd/session/plan/program_masks.h"

#include "common/base/path.h"
#include "common/base/text.h"
#include "common/policy/action.h"
#include "common/policy/verdict.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define PREFIX "exec.path."

/* Where a shown directory may keep programs: prefixes, version managers, npm and git. */
static const char *const program_places[] = {
    ".",     "bin",    "sbin",    "games",         "shims", "libexec",
    "*/bin", "*/sbin", "*/*/bin", "lib*/git-core", ".bin",
};

static void find_denied_names(const struct policy *policy, struct strings *names)
{
    for (size_t position = 0; position < policy_layer_count(policy); position++) {
        const struct policy_layer *layer = policy_layer_at(policy, position);
        for (size_t index = 0; index < layer->rule_count; index++) {
            const char *action = layer->rules[index].action;
            if (action == NULL || !text_starts_with(action, PREFIX) ||
                text_ends_with(action, "*")) {
                continue;
            }
            struct policy_key key = {.action = action, .tool = POLICY_COMMAND_TOOL};
            AUTO_FREE char *name = action_label_text(action + strlen(PREFIX));
            if (name != NULL && policy_decide(policy, &key).decision == POLICY_DENY) {
                strings_add_unique(names, name);
            }
        }
    }
    strings_sort(names);
}

char *masks_describe(const struct policy *policy)
{
    enum { MOST_NAMED = 3 };
    AUTO_STRINGS struct strings names = {0};
    struct buffer text = {0};
    find_denied_names(policy, &names);
    for (size_t index = 0; index < names.count && index < MOST_NAMED; index++) {
        AUTO_FREE char *action = action_join("exec.path", names.items[index]);
        struct policy_verdict verdict = policy_decide(
            policy, &(struct policy_key){.action = action, .tool = POLICY_COMMAND_TOOL});
        AUTO_FREE char *refusal = policy_verdict_refusal(&verdict, action);
        buffer_printf(&text, "\n%s", refusal);
    }
    if (names.count > MOST_NAMED) {
        buffer_printf(&text, "\nFor the other %zu, see: chock policy explain exec.path.NAME",
                      names.count - MOST_NAMED);
    }
    return names.count > 0 ? buffer_steal(&text) : NULL;
}

/* The directories on PATH that the plan shows, however deep they lie. */
static void find_search_path(const struct sandbox_plan *plan, struct strings *directories)
{
    AUTO_STRINGS struct strings named = {0};
    path_split_list(getenv("PATH"), &named);
    for (size_t index = 0; index < named.count; index++) {
        AUTO_FREE char *real =
            named.items[index][0] == '/' ? realpath(named.items[index], NULL) : NULL;
        for (size_t position = 0; real != NULL && position < plan->entry_count; position++) {
            const struct plan_entry *entry = &plan->entries[position];
            if ((entry->kind == PLAN_READ || entry->kind == PLAN_CACHE) &&
                path_is_within(real, entry->target)) {
                strings_add_unique(directories, real);
            }
        }
    }
}

/* Every file in those places, and on PATH. */
static void find_programs(const struct sandbox_plan *plan, const struct strings *search_path,
                          struct strings *programs)
{
    AUTO_STRINGS struct strings directories = {0};
    strings_add_vector(&directories, strings_vector(search_path));
    for (size_t position = 0; position < plan->entry_count; position++) {
        const struct plan_entry *entry = &plan->entries[position];
        if (entry->kind != PLAN_READ || !text_equal(entry->source, entry->target)) {
            continue;
        }
        strings_add(programs, entry->target);
        for (size_t index = 0; index < ARRAY_LENGTH(program_places); index++) {
            path_glob(entry->target, program_places[index], &directories);
        }
    }
    strings_sort_unique(&directories);
    for (size_t index = 0; index < directories.count; index++) {
        path_glob(directories.items[index], "*", programs);
    }
}

/* Keeps the name from leading anywhere new, should the user install or upgrade the program. */
static void mask_name(struct sandbox_plan *plan, const struct strings *search_path,
                      const char *name)
{
    for (size_t index = 0; index < search_path->count && strchr(name, '/') == NULL; index++) {
        struct stat status;
        AUTO_FREE char *path = path_join(search_path->items[index], name);
        if (lstat(path, &status) < 0 || S_ISLNK(status.st_mode)) {
            plan_add(plan, PLAN_MASK, path, NULL);
        }
    }
}

static void add_hard_links(const struct strings *programs, const struct stat *file,
                           struct strings *masked)
{
    for (size_t index = 0; index < programs->count; index++) {
        struct stat status;
        if (lstat(programs->items[index], &status) == 0 && status.st_ino == file->st_ino &&
            status.st_dev == file->st_dev) {
            AUTO_FREE char *real = realpath(programs->items[index], NULL);
            strings_add_unique(masked, real != NULL ? real : programs->items[index]);
        }
    }
}

void masks_add_denied_programs(struct sandbox_plan *plan, const struct policy *policy)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_STRINGS struct strings search_path = {0};
    AUTO_STRINGS struct strings programs = {0};
    AUTO_STRINGS struct strings masked = {0};
    find_denied_names(policy, &names);
    if (names.count > 0) {
        find_search_path(plan, &search_path);
        find_programs(plan, &search_path, &programs);
    }
    for (size_t index = 0; index < names.count; index++) {
        mask_name(plan, &search_path, names.items[index]);
    }
    for (size_t index = 0; index < programs.count; index++) {
        if (!strings_search(&names, path_base(programs.items[index]))) {
            continue;
        }
        struct stat status;
        AUTO_FREE char *real = realpath(programs.items[index], NULL);
        if (real == NULL || strings_contain(&masked, real) || stat(real, &status) < 0 ||
            !S_ISREG(status.st_mode)) {
            continue;
        }
        strings_add(&masked, real);
        if (status.st_nlink > 1) {
            add_hard_links(&programs, &status, &masked);
        }
    }
    for (size_t index = 0; index < masked.count; index++) {
        plan_add(plan, PLAN_MASK, masked.items[index], NULL);
    }
}
