#include "agentd/session/apply/inspect.h"

#include "agentd/session/apply/names.h"
#include "agentd/session/workspace/protected_paths.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/text.h"
#include "common/policy/citation.h"
#include "common/policy/paths.h"

#include <string.h>

enum { POINTER_MAX_BYTES = 1024 };

/* Some file systems ignore case, so a path is also tried in lower case. */
struct denial {
    struct hidden_paths exact;
    struct hidden_paths folded;
};

struct inspector {
    const struct work *work;
    const struct policy *policy;
    struct denial read;
    struct denial write;
    struct path_patterns *approaches; /* From approaches_create. */
    struct buffer ids;                /* Of every file that would land, one a line. */
};

static void fold_all(const struct strings *patterns, struct strings *folded)
{
    for (size_t index = 0; index < patterns->count; index++) {
        strings_add(folded, patterns->items[index]);
        text_lower(folded->items[index]);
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
    AUTO_FREE char *folded = xstrdup(path);
    text_lower(folded);
    const char *pattern = hidden_paths_match(&denial->exact, path, is_directory);
    return pattern != NULL ? pattern : hidden_paths_match(&denial->folded, folded, is_directory);
}

static void inspector_finish(struct inspector *inspector)
{
    hidden_paths_finish(&inspector->read.exact);
    hidden_paths_finish(&inspector->read.folded);
    hidden_paths_finish(&inspector->write.exact);
    hidden_paths_finish(&inspector->write.folded);
    path_patterns_release(&inspector->approaches);
    buffer_finish(&inspector->ids);
}

static int blame(const struct inspector *inspector, const char *list, const char *path,
                 struct error *error)
{
    AUTO_FREE char *citation = policy_cite_path(inspector->policy, list, path);
    return citation != NULL ? error_advise(error, "%s", citation) : -1;
}

static int check_path(const struct inspector *inspector, const char *path, bool is_directory,
                      struct error *error)
{
    if (name_is_git(path)) {
        return error_set(error, "it holds a .git entry, %s", path);
    }
    const char *pattern = denial_match(&inspector->write, path, is_directory);
    if (pattern != NULL) {
        error_set(error, "it changes %s, which deny_write covers (%s)", path, pattern);
        return blame(inspector, "deny_write", path, error);
    }
    pattern = denial_match(&inspector->read, path, is_directory);
    if (pattern != NULL) {
        error_set(error, "it changes %s, which deny_read covers (%s)", path, pattern);
        return blame(inspector, "deny_read", path, error);
    }
    if (walk_list_covers(&inspector->work->record->withheld, path)) {
        return error_set(error, "it would replace %s, which the session could not see", path);
    }
    return 0;
}

/* The directories that patterns pass through before any "**", folded, each with a name below it. */
static struct path_patterns *approaches_create(const struct strings *patterns)
{
    AUTO_STRINGS struct strings approaches = {0};
    for (size_t index = 0; index < patterns->count; index++) {
        AUTO_FREE char *pattern = xstrdup(patterns->items[index]);
        char *any = strstr(pattern, "**");
        if (any != NULL) {
            *any = '\0';
        }
        text_lower(pattern);
        if (pattern[0] != '\0') {
            strings_addf(&approaches, "%s%s", pattern, any != NULL ? "chock.zon" : "");
        }
    }
    return path_patterns_create(&approaches);
}

/* A link named "deploy" would supply deploy/keys, whatever it points to. */
static int check_link(const struct inspector *inspector, const char *path, struct error *error)
{
    AUTO_FREE char *folded = xstrdup(path);
    text_lower(folded);
    return path_patterns_reach_below(inspector->approaches, folded)
               ? error_set(error, "it makes %s a link, and deny_write covers a path below it", path)
               : 0;
}

static int check_changes(struct inspector *inspector, const struct changes *changes,
                         struct error *error)
{
    for (size_t index = 0; index < changes->count; index++) {
        const struct change *change = &changes->items[index];
        unsigned mode = change->after.mode;
        bool is_directory =
            mode == MODE_LINK || change->before.mode == MODE_LINK || change_is_submodule(change);
        if (check_path(inspector, change->path, is_directory, error) < 0 ||
            (mode == MODE_LINK && check_link(inspector, change->path, error) < 0)) {
            return -1;
        }
        if (mode != MODE_ABSENT && mode != MODE_SUBMODULE && change->after.id[0] != '\0') {
            buffer_printf(&inspector->ids, "%s\n", change->after.id);
        }
    }
    return 0;
}

static int check_objects(const struct inspector *inspector, struct strings *small,
                         struct error *error)
{
    AUTO_STRINGS struct strings lines = {0};
    if (git_run_for_list(&inspector->work->git,
                         GIT_ARGUMENTS("cat-file", "--batch-check", "--buffer"), &inspector->ids,
                         '\n', &lines, error) < 0) {
        return -1;
    }
    uint64_t total = 0;
    for (size_t index = 0; index < lines.count; index++) {
        char *type = strchr(lines.items[index], ' ');
        uint64_t size = 0;
        if (type == NULL || !text_starts_with(type, " blob ")) {
            error_set(error, "it names a file that it does not hold: %s", lines.items[index]);
            return work_refuse(error);
        }
        if (!text_parse_unsigned(type + strlen(" blob "), INSPECT_MAX_BYTES - total, &size)) {
            error_set(error, "its files are larger than the limit of %d GiB",
                      (int)(INSPECT_MAX_BYTES >> 30));
            return work_refuse(error);
        }
        total += size;
        if (size < POINTER_MAX_BYTES) {
            *type = '\0';
            strings_add(small, lines.items[index]);
        }
    }
    return 0;
}

int inspect_work(const struct work *work, const struct replay *replay,
                 const struct changes *included, const struct policy *policy, struct strings *small,
                 struct error *error)
{
    const struct policy_settings *settings = policy_settings(policy);
    AUTO_STRINGS struct strings guarded = {0};
    protected_paths_list(work->record, workspace_manifest(work->workspace), &settings->deny_write,
                         &guarded);
    CLEANUP(inspector_finish)
    struct inspector inspector = {
        .work = work,
        .policy = policy,
        .approaches = approaches_create(&guarded),
    };
    denial_add(&inspector.write, &guarded, &(struct strings){0});
    for (size_t index = 0; index < settings->hidden.count; index++) {
        denial_add(&inspector.read, &settings->hidden.lists[index].deny,
                   &settings->hidden.lists[index].allow);
    }
    int result = work->git_name != NULL ? check_path(&inspector, work->git_name, false, error)
                                        : check_changes(&inspector, &work->changes, error);
    for (size_t index = 0; index < replay->count && result == 0; index++) {
        result = check_changes(&inspector, &replay->steps[index].changes, error);
    }
    if (result < 0 || check_changes(&inspector, included, error) < 0) {
        return work_refuse(error);
    }
    return inspector.ids.length > 0 ? check_objects(&inspector, small, error) : 0;
}
