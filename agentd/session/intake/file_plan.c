#include "agentd/session/intake/file_plan.h"

#include "agentd/session/intake/workbench.h"
#include "agentd/session/workspace/build_names.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_SETTING = 1 << 20 };

static bool is_file(const struct manifest_entry *entry)
{
    return entry != NULL && !entry->is_directory;
}

static bool fresh_holds(const void *manifest, const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    return manifest_find(manifest, path) != NULL;
}

static void enter_unit(struct file_plan *plan, const struct planned_file *item)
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

static bool is_small_text(const struct file_plan *plan, const struct planned_file *item)
{
    AUTO_BUFFER struct buffer text = {0};
    if (item->theirs->stamp.size > LARGEST_SETTING || build_names_file(item->path)) {
        return false;
    }
    workbench_read(plan->sides->fresh, item->path, &text, &(struct error){0});
    return strlen(buffer_text(&text)) == text.length;
}

/* Whether the developer is known to have changed it, as opposed to having perhaps done so. */
static bool is_surely_changed(const struct planned_file *item)
{
    return item->before == NULL || item->theirs == NULL ||
           !stamp_equal(item->before->original, item->theirs->original);
}

/* The old baseline stays, so only a change since the last session is news to the developer. */
static enum file_action pass_over(struct file_plan *plan, const struct planned_file *item,
                                  const char *name)
{
    uint64_t since_ms = (uint64_t)workspace_record(plan->sides->lasting)->created_ms;
    if (is_file(item->theirs) && is_surely_changed(item) &&
        item->theirs->original.changed / 1000000 >= since_ms) {
        const struct strings *names = plan->passed_over;
        if (names->count == 0 || !text_equal(names->items[names->count - 1], name)) {
            strings_add(plan->passed_over, name);
        }
    }
    return FILE_PASSED;
}

static enum file_action judge_ignored(struct file_plan *plan, const struct planned_file *item)
{
    AUTO_FREE char *parent = path_parent(item->path);
    if (!item->is_ours_changed && (!is_file(item->theirs) || is_small_text(plan, item) ||
                                   !strings_search(&plan->built_in, parent))) {
        return FILE_TAKE;
    }
    return pass_over(plan, item, item->path);
}

/* The workspace may have removed a repository, or have made one where the developer now has one. */
static bool is_own_git_directory(const struct file_plan *plan, const struct planned_file *item)
{
    const char *part = manifest_git_part(item->path);
    AUTO_FREE char *directory =
        xstrndup(item->path, (size_t)(part - item->path) - (part[0] != '\0' ? 1 : 0));
    const struct manifest_entry *ours = sides_present(plan->sides, directory);
    return manifest_find(workspace_manifest(plan->sides->lasting), directory) != NULL
               ? ours == NULL || !ours->is_directory
               : ours != NULL;
}

static enum file_action judge_both_changed(struct file_plan *plan, const struct planned_file *item)
{
    const char *checkout = sides_checkout_of(plan->sides, item->path);
    if (is_surely_changed(item) && !item->is_in_git &&
        !strings_contain(&plan->decisions->merged, checkout)) {
        strings_add(&plan->decisions->conflicts, item->path);
    }
    return FILE_OWN;
}

static enum file_action judge(struct file_plan *plan, struct planned_file *item)
{
    const struct manifest_entry *known = item->theirs != NULL ? item->theirs : item->before;
    const struct decision *decision = item->decision;
    if (decision != NULL && decision->kind != DECISION_TAKE) {
        return decision->kind == DECISION_KEEP ? FILE_OWN : FILE_DECIDED;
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
        return item->is_theirs_changed ? FILE_TAKE : FILE_AGREED;
    }
    if (!must_take && !item->is_ours_changed && !item->is_theirs_changed) {
        return FILE_AGREED;
    }
    if (item->is_in_git && is_own_git_directory(plan, item)) {
        return FILE_OWN;
    }
    if (sides_agree(plan->sides, item->path)) {
        return FILE_AGREED;
    }
    if (must_take) {
        return FILE_TAKE;
    }
    if (!item->is_theirs_changed) {
        return FILE_OWN;
    }
    if (item->is_ignored) {
        item->is_output = build_names_file(item->path);
        return judge_ignored(plan, item);
    }
    return item->is_ours_changed ? judge_both_changed(plan, item) : FILE_TAKE;
}

static struct planned_file describe(const struct file_plan *plan, const char *path)
{
    const struct sides *sides = plan->sides;
    struct planned_file item = {
        .path = path,
        .before = manifest_find(workspace_manifest(sides->lasting), path),
        .ours = sides_present(sides, path),
        .theirs = manifest_find(workspace_manifest(sides->fresh), path),
        .decision = decisions_find(plan->decisions, path),
    };
    const struct manifest_entry *known = item.theirs != NULL ? item.theirs : item.before;
    item.is_ignored = known != NULL && known->is_ignored;
    item.is_in_git = !item.is_ignored && manifest_git_part(path) != NULL;
    item.is_ours_changed = item.ours != item.before && (is_file(item.ours) || is_file(item.before));
    /* What Chock itself writes in a copy has no original, and can only be compared. */
    item.is_theirs_changed =
        is_file(item.before) != is_file(item.theirs) ||
        (is_file(item.before) && (is_surely_changed(&item) || item.before->is_unsettled ||
                                  item.theirs->original.mode == 0));
    return item;
}

bool planned_file_writes(const struct planned_file *item)
{
    return item->action == FILE_TAKE
               ? is_file(item->theirs)
               : item->action == FILE_DECIDED && item->decision->kind != DECISION_REMOVE;
}

bool planned_file_removes(const struct planned_file *item)
{
    return (item->action == FILE_TAKE || item->action == FILE_DECIDED) &&
           !planned_file_writes(item) && is_file(item->ours);
}

static int compare_item(const void *path, const void *item)
{
    return strcmp(path, ((const struct planned_file *)item)->path);
}

static bool stays(const struct file_plan *plan, const char *path)
{
    const struct planned_file *item =
        bsearch(path, plan->items, plan->paths.count, sizeof(*plan->items), compare_item);
    return item != NULL
               ? planned_file_writes(item) || (is_file(item->ours) && !planned_file_removes(item))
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
static bool is_full_directory(const struct file_plan *plan, const struct planned_file *item)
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
    const struct planned_file *last = plan->items + plan->paths.count;
    for (const struct planned_file *next = item + 1;
         next < last && text_starts_with(next->path, item->path); next++) {
        if (path_is_within(next->path, item->path) && stays(plan, next->path)) {
            return true;
        }
    }
    return false;
}

bool file_plan_has_room(const struct file_plan *plan, const struct planned_file *item)
{
    return !stays(plan, item->path) && !is_below_file(plan, item->path) &&
           !(item->is_in_git && is_own_git_directory(plan, item));
}

static void find_obstacles(struct file_plan *plan)
{
    for (size_t index = 0; index < plan->paths.count; index++) {
        struct planned_file *item = &plan->items[index];
        bool is_blocked = planned_file_writes(item) &&
                          (is_below_file(plan, item->path) || is_full_directory(plan, item));
        if (is_blocked && item->is_ignored) {
            item->action = pass_over(plan, item, item->path);
        } else if (is_blocked) {
            strings_add(&plan->decisions->conflicts, item->path);
        }
        plan->takes_ignored |= item->is_ignored && planned_file_writes(item);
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
