#include "agentd/session/apply/guard.h"

#include "agentd/session/apply/names.h"
#include "agentd/session/workspace/protected_paths.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/policy/citation.h"
#include "common/policy/paths.h"

#include <stdlib.h>
#include <string.h>

/* Some file systems ignore case, so a path is also tried in lower case. */
struct denial {
    struct hidden_paths exact;
    struct hidden_paths folded;
};

struct guard {
    const struct work *work;
    const struct policy *policy;
    struct denial read;
    struct denial write;
    struct path_patterns *approaches; /* From approaches_create. */
};

static void fold_all(const struct strings *patterns, struct strings *folded)
{
    for (size_t index = 0; index < patterns->count; index++) {
        AUTO_FREE char *pattern = name_fold(patterns->items[index]);
        strings_add(folded, pattern);
    }
}

static void denial_add(struct denial *denial, const struct strings *deny,
                       const struct strings *allow)
{
    AUTO_STRINGS struct strings folded_deny = {0};
    AUTO_STRINGS struct strings folded_allow = {0};
    fold_all(deny, &folded_deny);
    fold_all(allow, &folded_allow);
    hidden_paths_add(&denial->exact, deny, allow);
    hidden_paths_add(&denial->folded, &folded_deny, &folded_allow);
}

static const char *denial_match(const struct denial *denial, const char *path, bool is_directory)
{
    AUTO_FREE char *folded = name_fold(path);
    const char *pattern = hidden_paths_match(&denial->exact, path, is_directory);
    return pattern != NULL ? pattern : hidden_paths_match(&denial->folded, folded, is_directory);
}

static int blame(const struct guard *guard, const char *list, const char *path, struct error *error)
{
    AUTO_FREE char *citation = policy_cite_path(guard->policy, list, path);
    return citation != NULL ? error_advise(error, "%s", citation) : -1;
}

int guard_check_path(const struct guard *guard, const char *path, bool is_directory,
                     struct error *error)
{
    if (name_is_git(path)) {
        return error_set(error, "it holds a .git entry, %s", path);
    }
    const char *pattern = denial_match(&guard->write, path, is_directory);
    if (pattern != NULL) {
        error_set(error, "it changes %s, which deny_write covers (%s)", path, pattern);
        return blame(guard, "deny_write", path, error);
    }
    pattern = denial_match(&guard->read, path, is_directory);
    if (pattern != NULL) {
        error_set(error, "it changes %s, which deny_read covers (%s)", path, pattern);
        return blame(guard, "deny_read", path, error);
    }
    if (walk_list_covers(&guard->work->record->withheld, path)) {
        return error_set(error, "it would replace %s, which the session could not see", path);
    }
    return 0;
}

/* The directories that patterns pass through before any "**", folded, each with a name below it. */
static struct path_patterns *approaches_create(const struct strings *patterns)
{
    AUTO_STRINGS struct strings approaches = {0};
    for (size_t index = 0; index < patterns->count; index++) {
        AUTO_FREE char *pattern = name_fold(patterns->items[index]);
        char *any = strstr(pattern, "**");
        if (any != NULL) {
            *any = '\0';
        }
        if (pattern[0] != '\0') {
            strings_addf(&approaches, "%s%s", pattern, any != NULL ? "chock.zon" : "");
        }
    }
    return path_patterns_create(&approaches);
}

/* A link named "deploy" would supply deploy/keys, whatever it points to. */
static int check_link(const struct guard *guard, const char *path, struct error *error)
{
    AUTO_FREE char *folded = name_fold(path);
    return path_patterns_reach_below(guard->approaches, folded)
               ? error_set(error, "it makes %s a link, and deny_write covers a path below it", path)
               : 0;
}

int guard_check(const struct guard *guard, const struct work *part, const struct change *change,
                struct error *error)
{
    AUTO_FREE char *path = path_join(part->prefix, change->path);
    bool is_link = change->after.mode == MODE_LINK;
    bool is_directory = is_link || change->before.mode == MODE_LINK || change_is_submodule(change);
    if (guard_check_path(guard, path, is_directory, error) < 0 ||
        (is_link && check_link(guard, path, error) < 0)) {
        return -1;
    }
    return part->baseline != NULL && strings_search(&part->baseline->hidden_paths, change->path)
               ? error_set(error, "it would replace %s, which the session could not see", path)
               : 0;
}

struct guard *guard_create(const struct work *work, const struct policy *policy)
{
    struct guard *guard = xmalloc(sizeof(*guard));
    guard->work = work;
    guard->policy = policy;
    AUTO_STRINGS struct strings guarded = {0};
    if (policy != NULL) {
        const struct policy_settings *settings = policy_settings(policy);
        protected_paths_list(work->record, workspace_manifest(work->workspace),
                             &settings->deny_write, &guarded);
        for (size_t index = 0; index < settings->hidden.count; index++) {
            denial_add(&guard->read, &settings->hidden.lists[index].deny,
                       &settings->hidden.lists[index].allow);
        }
    }
    guard->approaches = approaches_create(&guarded);
    denial_add(&guard->write, &guarded, &(struct strings){0});
    return guard;
}

void guard_release(struct guard **guard)
{
    AUTO_FREE struct guard *released = STEAL(*guard);
    if (released != NULL) {
        hidden_paths_finish(&released->read.exact);
        hidden_paths_finish(&released->read.folded);
        hidden_paths_finish(&released->write.exact);
        hidden_paths_finish(&released->write.folded);
        path_patterns_release(&released->approaches);
    }
}
