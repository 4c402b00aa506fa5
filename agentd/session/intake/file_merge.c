#include "agentd/session/intake/file_merge.h"

#include "agentd/session/intake/workbench.h"
#include "agentd/session/workspace/build_names.h"
#include "agentd/session/workspace/copy_entry.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_SETTING = 1 << 20 };

enum action {
    ACTION_AGREED, /* The workspace has what the developer has. */
    ACTION_OWN,    /* It keeps its own, which is work against the new baseline. */
    ACTION_PASSED, /* It keeps its own, and the old baseline. */
    ACTION_TAKE,
    ACTION_DECIDED, /* As the decision says. */
};

/* One path. Any of the pointers but the first may be NULL. */
struct item {
    const char *path;
    const struct manifest_entry *before;
    const struct manifest_entry *ours;
    const struct manifest_entry *theirs;
    const struct decision *decision;
    bool is_ours_changed;
    bool is_theirs_changed;
    bool is_ignored;
    bool is_output;
    enum action action;
};

struct file_plan {
    const struct sides *sides;
    struct decisions *decisions;
    struct strings paths;    /* Sorted. */
    struct item *items;      /* One for each. */
    struct strings built_in; /* Directories in which the workspace wrote ignored files. */
    struct strings *passed_over;
    bool takes_ignored;

    /* The build or dependency directory that the last item lay in. */
    char *unit;
    bool is_unit_changed;
    bool is_unit_output;
};

static bool is_file(const struct manifest_entry *entry)
{
    return entry != NULL && !entry->is_directory;
}

static bool is_in_git(const struct item *item)
{
    return !item->is_ignored && manifest_git_part(item->path) != NULL;
}

static bool fresh_holds(const void *manifest, const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    return manifest_find(manifest, path) != NULL;
}

static void enter_unit(struct file_plan *plan, const struct item *item)
{
    if (plan->unit != NULL && path_is_within(item->path, plan->unit)) {
        return;
    }
    const struct sides *sides = plan->sides;
    const struct manifest *manifest =
        workspace_manifest(item->theirs != NULL ? sides->fresh : sides->lasting);
    AUTO_FREE char *within = path_join(item->path, "");
    free(plan->unit);
    plan->unit = manifest_build_directory(manifest, &(struct strings){0}, within);
    plan->unit = plan->unit != NULL ? plan->unit : xstrdup(item->path);
    plan->is_unit_output = build_kind_of(plan->unit, fresh_holds, manifest) != BUILD_DEPENDENCIES;
    plan->is_unit_changed = is_file(manifest_find(&sides->difference, plan->unit));
    size_t index = 0;
    for (size_t end = sides_changed_below(sides, plan->unit, &index); index < end; index++) {
        plan->is_unit_changed |= !sides->difference.entries[index].is_directory;
    }
}

static bool is_small_text(const struct file_plan *plan, const struct item *item)
{
    AUTO_BUFFER struct buffer text = {0};
    if (item->theirs->stamp.size > LARGEST_SETTING || build_names_file(item->path)) {
        return false;
    }
    workbench_read(plan->sides->fresh, item->path, &text, &(struct error){0});
    return strlen(buffer_text(&text)) == text.length;
}

/* Whether the developer is known to have changed it, as opposed to having perhaps done so. */
static bool is_surely_changed(const struct item *item)
{
    return item->before == NULL || item->theirs == NULL ||
           !stamp_equal(item->before->original, item->theirs->original);
}

static enum action pass_over(struct file_plan *plan, const struct item *item, const char *name)
{
    if ((is_file(item->before) || is_file(item->theirs)) && is_surely_changed(item)) {
        const struct strings *names = plan->passed_over;
        if (names->count == 0 || !text_equal(names->items[names->count - 1], name)) {
            strings_add(plan->passed_over, name);
        }
    }
    return ACTION_PASSED;
}

static enum action judge_ignored(struct file_plan *plan, const struct item *item)
{
    AUTO_FREE char *parent = path_parent(item->path);
    if (!item->is_ours_changed && (!is_file(item->theirs) || is_small_text(plan, item) ||
                                   !strings_search(&plan->built_in, parent))) {
        return ACTION_TAKE;
    }
    return pass_over(plan, item, item->path);
}

/* The workspace may have removed a repository, or have made one where the developer now has one. */
static bool is_own_git_directory(const struct file_plan *plan, const struct item *item)
{
    const char *part = manifest_git_part(item->path);
    AUTO_FREE char *directory =
        xstrndup(item->path, (size_t)(part - item->path) - (part[0] != '\0' ? 1 : 0));
    const struct manifest_entry *ours = sides_present(plan->sides, directory);
    return manifest_find(workspace_manifest(plan->sides->lasting), directory) != NULL
               ? ours == NULL || !ours->is_directory
               : ours != NULL;
}

static enum action judge_both_changed(struct file_plan *plan, const struct item *item)
{
    const char *checkout = sides_checkout_of(plan->sides, item->path);
    if (is_surely_changed(item) && !is_in_git(item) &&
        !strings_contain(&plan->decisions->merged, checkout)) {
        strings_add(&plan->decisions->conflicts, item->path);
    }
    return ACTION_OWN;
}

static enum action judge(struct file_plan *plan, struct item *item)
{
    const struct manifest_entry *known = item->theirs != NULL ? item->theirs : item->before;
    const struct decision *decision = item->decision;
    if (decision != NULL && decision->kind != DECISION_TAKE) {
        return decision->kind == DECISION_KEEP ? ACTION_OWN : ACTION_DECIDED;
    }
    /* What hides a file in an overlay must come, whatever else is there. */
    bool must_take = decision != NULL ||
                     (item->ours == NULL && item->theirs != NULL &&
                      strings_search(&workspace_record(plan->sides->fresh)->withheld, item->path));
    if (!must_take && known->is_built) {
        enter_unit(plan, item);
        item->is_output = plan->is_unit_output;
        if (plan->is_unit_changed) {
            return pass_over(plan, item, plan->unit);
        }
        return item->is_theirs_changed ? ACTION_TAKE : ACTION_AGREED;
    }
    if (!must_take && !item->is_ours_changed && !item->is_theirs_changed) {
        return ACTION_AGREED;
    }
    if (is_in_git(item) && is_own_git_directory(plan, item)) {
        return ACTION_OWN;
    }
    if (sides_agree(plan->sides, item->path)) {
        return ACTION_AGREED;
    }
    if (must_take) {
        return ACTION_TAKE;
    }
    if (!item->is_theirs_changed) {
        return ACTION_OWN;
    }
    if (item->is_ignored) {
        item->is_output = build_names_file(item->path);
        return judge_ignored(plan, item);
    }
    return item->is_ours_changed ? judge_both_changed(plan, item) : ACTION_TAKE;
}

static struct item describe(const struct file_plan *plan, const char *path)
{
    const struct sides *sides = plan->sides;
    struct item item = {
        .path = path,
        .before = manifest_find(workspace_manifest(sides->lasting), path),
        .ours = sides_present(sides, path),
        .theirs = manifest_find(workspace_manifest(sides->fresh), path),
        .decision = decisions_find(plan->decisions, path),
    };
    const struct manifest_entry *known = item.theirs != NULL ? item.theirs : item.before;
    item.is_ignored = known != NULL && known->is_ignored;
    item.is_ours_changed = item.ours != item.before && (is_file(item.ours) || is_file(item.before));
    /* What Chock itself writes in a copy has no original, and can only be compared. */
    item.is_theirs_changed =
        is_file(item.before) != is_file(item.theirs) ||
        (is_file(item.before) && (is_surely_changed(&item) || item.before->is_unsettled ||
                                  item.theirs->original.mode == 0));
    return item;
}

static bool writes(const struct item *item)
{
    return item->action == ACTION_TAKE
               ? is_file(item->theirs)
               : item->action == ACTION_DECIDED && item->decision->kind != DECISION_REMOVE;
}

static bool removes(const struct item *item)
{
    return (item->action == ACTION_TAKE || item->action == ACTION_DECIDED) && !writes(item) &&
           is_file(item->ours);
}

static int compare_item(const void *path, const void *item)
{
    return strcmp(path, ((const struct item *)item)->path);
}

static bool stays(const struct file_plan *plan, const char *path)
{
    const struct item *item =
        bsearch(path, plan->items, plan->paths.count, sizeof(*plan->items), compare_item);
    return item != NULL ? writes(item) || (is_file(item->ours) && !removes(item))
                        : is_file(sides_present(plan->sides, path));
}

/* Whether a file will stand where the path needs a directory. */
static bool is_below_file(const struct file_plan *plan, const char *path)
{
    for (const char *slash = strchr(path, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *above = xstrndup(path, (size_t)(slash - path));
        if (stays(plan, above)) {
            return true;
        }
    }
    return false;
}

/* Whether the workspace has a directory there that will still hold a file. */
static bool is_full_directory(const struct file_plan *plan, const struct item *item)
{
    const struct sides *sides = plan->sides;
    if (item->ours == NULL || !item->ours->is_directory) {
        return false;
    }
    size_t index = 0;
    for (size_t end = sides_changed_below(sides, item->path, &index); index < end; index++) {
        if (stays(plan, sides->difference.entries[index].path)) {
            return true;
        }
    }
    const struct item *last = plan->items + plan->paths.count;
    for (const struct item *next = item + 1;
         next < last && text_starts_with(next->path, item->path); next++) {
        if (path_is_within(next->path, item->path) && stays(plan, next->path)) {
            return true;
        }
    }
    return false;
}

static void find_obstacles(struct file_plan *plan)
{
    for (size_t index = 0; index < plan->paths.count; index++) {
        struct item *item = &plan->items[index];
        bool is_blocked =
            writes(item) && (is_below_file(plan, item->path) || is_full_directory(plan, item));
        if (is_blocked && item->is_ignored) {
            item->action = pass_over(plan, item, item->path);
        } else if (is_blocked) {
            strings_add(&plan->decisions->conflicts, item->path);
        }
        plan->takes_ignored |= item->is_ignored && writes(item);
    }
}

static void list_paths(struct file_plan *plan)
{
    const struct sides *sides = plan->sides;
    const struct manifest *const manifests[] = {workspace_manifest(sides->lasting),
                                                workspace_manifest(sides->fresh)};
    const struct strings *const written[] = {&sides->changes.ignored, &sides->changes.built};
    for (size_t side = 0; side < 2; side++) {
        for (size_t index = 0; index < manifests[side]->count; index++) {
            strings_add(&plan->paths, manifests[side]->entries[index].path);
        }
        for (size_t index = 0; index < written[side]->count; index++) {
            AUTO_FREE char *parent = path_parent(written[side]->items[index]);
            strings_add(&plan->built_in, parent);
        }
    }
    for (size_t index = 0; index < plan->decisions->count; index++) {
        strings_add(&plan->paths, plan->decisions->items[index].path);
    }
    strings_sort_unique(&plan->paths);
    strings_sort_unique(&plan->built_in);
}

struct file_plan *file_plan_create(const struct sides *sides, struct decisions *decisions,
                                   struct strings *passed_over)
{
    struct file_plan *plan = xmalloc(sizeof(*plan));
    *plan = (struct file_plan){.sides = sides, .decisions = decisions, .passed_over = passed_over};
    list_paths(plan);
    plan->items = xcalloc(plan->paths.count, sizeof(*plan->items));
    for (size_t index = 0; index < plan->paths.count; index++) {
        plan->items[index] = describe(plan, plan->paths.items[index]);
        plan->items[index].action = judge(plan, &plan->items[index]);
    }
    find_obstacles(plan);
    return plan;
}

struct stager {
    const struct file_plan *plan;
    struct intake_journal *journal;
    struct walk_cursor fresh; /* On that copy's directory. */
    struct walk_cursor workbench;
    struct manifest manifest;
};

static void stager_finish(struct stager *stager)
{
    walk_cursor_finish(&stager->fresh);
    walk_cursor_finish(&stager->workbench);
    manifest_finish(&stager->manifest);
}

static int move_in(struct stager *stager, const char *source, int directory, const char *path,
                   struct error *error)
{
    struct stat status;
    if (!walk_cursor_stat(&stager->workbench, source, &status) ||
        (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))) {
        return error_set(error, "git made no file for %s", path);
    }
    return renameat(walk_cursor_parent(&stager->workbench, source), path_base(source), directory,
                    path_base(path)) < 0
               ? error_errno(error, "cannot stage %s", path)
               : 0;
}

/* Output keeps its times, so that a build finds it as stale as the developer's build would. */
static int stage_file(struct stager *stager, const struct item *item, const char *path,
                      struct error *error)
{
    struct intake_journal *journal = stager->journal;
    const struct decision *decision = item->decision;
    int directory = intake_journal_put(journal, path, error);
    if (directory < 0) {
        return -1;
    }
    if (item->action == ACTION_TAKE) {
        bool keeps_times = item->is_output || is_in_git(item);
        return copy_entry(&stager->fresh, &journal->staged, path,
                          keeps_times ? COPY_SAME_TIMES : COPY_NEW_TIMES, error) < 0
                   ? -1
                   : 0;
    }
    return decision->kind == DECISION_MOVE_IN
               ? move_in(stager, decision->source, directory, path, error)
               : copy_entry_write(&journal->staged, path, decision->source,
                                  strlen(decision->source), 0644, error);
}

/*
 * Source that comes in is newer than any output. If output comes in, so is all source that it may
 * not have been built from.
 */
static bool needs_new_time(const struct file_plan *plan, const struct item *item)
{
    if (item->is_ignored || is_in_git(item)) {
        return false;
    }
    return writes(item) || (plan->takes_ignored && is_file(item->ours) && !removes(item) &&
                            (item->is_ours_changed || item->is_theirs_changed));
}

static void stage_directory(struct stager *stager, const struct item *item, const char *path)
{
    bool was_one = item->before != NULL && item->before->is_directory;
    bool is_one = item->theirs != NULL && item->theirs->is_directory;
    if (item->action == ACTION_PASSED || item->action == ACTION_OWN) {
        return;
    }
    if (was_one && !is_one) {
        intake_journal_add(stager->journal, INTAKE_REMOVE_EMPTY, path);
    } else if (is_one && !was_one && !stays(stager->plan, item->path) &&
               !is_below_file(stager->plan, item->path) &&
               !(is_in_git(item) && is_own_git_directory(stager->plan, item))) {
        intake_journal_add(stager->journal, INTAKE_MAKE_DIRECTORY, path);
    }
}

/* The new manifest is the fresh copy's, with the stamps of the files that the workspace has. */
static void add_entry(struct stager *stager, const struct item *item)
{
    const struct manifest_entry *before = item->before;
    if (item->theirs == NULL) {
        return;
    }
    if (item->action == ACTION_PASSED && before != NULL &&
        before->is_directory == item->theirs->is_directory) {
        manifest_add(&stager->manifest, before);
        return;
    }
    if (item->action == ACTION_PASSED && item->ours == NULL) {
        return;
    }
    struct manifest_entry *entry = manifest_add(&stager->manifest, item->theirs);
    if (entry->is_directory) {
        return;
    }
    if (item->action != ACTION_AGREED && item->action != ACTION_TAKE) {
        entry->stamp.changed = 0;
    } else if (item->action == ACTION_TAKE || needs_new_time(stager->plan, item)) {
        entry->stamp.inode = INTAKE_STAMP_LATER;
    } else {
        entry->stamp = item->ours->stamp;
        entry->is_linked = item->ours->is_linked;
    }
}

static int stage_manifest(struct stager *stager, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    manifest_format(&stager->manifest, &text);
    return intake_journal_put(stager->journal, STORE_MANIFEST, error) < 0
               ? -1
               : copy_entry_write(&stager->journal->staged, STORE_MANIFEST, text.data, text.length,
                                  0600, error);
}

/* The workspace's new files are in no manifest, and may be stale against output that comes in. */
static void touch_new_files(const struct file_plan *plan, struct intake_journal *journal)
{
    const struct strings *files = &plan->sides->changes.files;
    for (size_t index = 0; plan->takes_ignored && index < files->count; index++) {
        AUTO_FREE char *path = path_join(STORE_TREE, files->items[index]);
        if (!strings_search(&plan->paths, files->items[index])) {
            intake_journal_add(journal, INTAKE_TOUCH, path);
        }
    }
}

int file_plan_stage(const struct file_plan *plan, const char *workbench,
                    struct intake_journal *journal, size_t *count, struct error *error)
{
    CLEANUP(stager_finish)
    struct stager stager = {plan, journal, WALK_CURSOR_INIT, WALK_CURSOR_INIT, {0}};
    if (walk_cursor_open(&stager.fresh, workspace_store(plan->sides->fresh)->directory, error) <
            0 ||
        walk_cursor_open(&stager.workbench, workbench, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < plan->paths.count; index++) {
        const struct item *item = &plan->items[index];
        AUTO_FREE char *path = path_join(STORE_TREE, item->path);
        if (writes(item) && stage_file(&stager, item, path, error) < 0) {
            return -1;
        }
        if (removes(item)) {
            intake_journal_add(journal, INTAKE_UNLINK, path);
        }
        if (needs_new_time(plan, item)) {
            intake_journal_add(journal, INTAKE_TOUCH, path);
        }
        stage_directory(&stager, item, path);
        add_entry(&stager, item);
        *count += (writes(item) || removes(item)) && !is_in_git(item) ? 1 : 0;
    }
    touch_new_files(plan, journal);
    return stage_manifest(&stager, error);
}

void file_plan_release(struct file_plan **held)
{
    AUTO_FREE struct file_plan *plan = STEAL(*held);
    if (plan != NULL) {
        strings_finish(&plan->paths);
        strings_finish(&plan->built_in);
        free(plan->items);
        free(plan->unit);
    }
}
