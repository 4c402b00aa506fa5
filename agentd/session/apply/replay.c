#include "agentd/session/apply/replay.h"

#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>

struct replayer {
    struct work *work;
    char start[GIT_ID_SIZE]; /* The tree of the copy's first HEAD. */
    struct changes dirty;    /* From there to the snapshot. */
    struct changes staged;   /* From there to the developer's index. */
    struct strings entangled;
    size_t change_count;    /* Over all the steps. */
    size_t submodule_count; /* Moves that were looked up, each by a process. */
};

static void replayer_finish(struct replayer *replayer)
{
    changes_finish(&replayer->dirty);
    changes_finish(&replayer->staged);
    strings_finish(&replayer->entangled);
}

/* A copy without history lacks the real HEAD. Only its names are read, never the hidden files. */
static int find_trees(struct replayer *replayer, struct replay *replay, struct error *error)
{
    const struct work *work = replayer->work;
    const struct record_start *start = &work->record->start;
    if (tree_build(&work->git, start->base[0] != '\0' ? start->base : NULL, NULL, replayer->start,
                   error) < 0) {
        return -1;
    }
    if (text_equal(start->base, start->head)) {
        text_copy(replay->head_tree, GIT_ID_SIZE, replayer->start);
        return 0;
    }
    AUTO_GIT struct git real = {0};
    AUTO_BUFFER struct buffer entries = {0};
    git_init_real(&real, work->record->root);
    return git_run(&real, GIT_ARGUMENTS("ls-tree", "-r", "-z", start->head), NULL, &entries,
                   error) < 0
               ? -1
               : tree_build(&work->git, NULL, &entries, replay->head_tree, error);
}

static bool is_developers(const struct changes *theirs, const struct change *change)
{
    const struct change *own = changes_find(theirs, change->path);
    return own != NULL && version_equal(&own->after, &change->after);
}

/* A submodule may only be moved to a commit that the real one has. */
static bool can_follow_submodule(struct work *work, const struct change *change)
{
    AUTO_GIT struct git real = {0};
    AUTO_FREE char *directory = path_join(work->record->root, change->path);
    git_init_real(&real, directory);
    if (strings_search(&work->record->nested, change->path) &&
        git_run(&real, GIT_ARGUMENTS("cat-file", "commit", change->after.id), NULL, NULL,
                &(struct error){0}) == 0) {
        return true;
    }
    AUTO_FREE char *note =
        xasprintf("the commit that %s was moved to, which exists only in the copy", change->path);
    strings_add_unique(&work->left_behind, note);
    return false;
}

/* Appends the entries that make the session's part of `tree`. It may find more entangled paths. */
static int separate(struct replayer *replayer, const char *tree, struct buffer *entries,
                    struct error *error)
{
    struct work *work = replayer->work;
    AUTO_CHANGES struct changes changes = {0};
    if (changes_between(&work->git, replayer->start, tree, &changes, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < changes.count; index++) {
        const struct change *change = &changes.items[index];
        if (change->after.mode == MODE_SUBMODULE &&
            ++replayer->submodule_count > WORK_MAX_SUBMODULE_MOVES) {
            error_set(error, "its commits pass the limit of %d moved submodules in all",
                      WORK_MAX_SUBMODULE_MOVES);
            return work_refuse(error);
        }
        if (is_developers(&replayer->dirty, change) || is_developers(&replayer->staged, change) ||
            (change->after.mode == MODE_SUBMODULE && !can_follow_submodule(work, change))) {
            continue;
        }
        const struct change *dirty = changes_find(&replayer->dirty, change->path);
        struct version version = change->after;
        if (dirty != NULL && !strings_contain(&replayer->entangled, change->path)) {
            int merged = version_merge(&work->git, work->directory, &dirty->after, &change->before,
                                       &change->after, &version, error);
            if (merged < 0) {
                return -1;
            }
            if (merged == 0) {
                strings_add(&replayer->entangled, change->path);
            }
        }
        version_append_entry(entries, change->path, &version);
    }
    return 0;
}

static const char *session_tree(const struct work *work, size_t number)
{
    return number < work->commit_count ? work->commits[number].tree : work->after;
}

/* Every commit is looked at first, since one that entangles a path changes the base of all. */
static int find_base(struct replayer *replayer, struct replay *replay, struct error *error)
{
    const struct work *work = replayer->work;
    for (size_t number = 0; replayer->dirty.count > 0 && number <= work->commit_count; number++) {
        AUTO_BUFFER struct buffer unused = {0};
        if (separate(replayer, session_tree(work, number), &unused, error) < 0) {
            return -1;
        }
    }
    AUTO_BUFFER struct buffer entries = {0};
    for (size_t index = 0; index < replayer->entangled.count; index++) {
        const struct change *dirty =
            changes_find(&replayer->dirty, replayer->entangled.items[index]);
        version_append_entry(&entries, dirty->path, &dirty->after);
    }
    return tree_build(&work->git, replay->head_tree, &entries, replay->base_tree, error);
}

static int add_step(struct replayer *replayer, size_t number, struct replay *replay,
                    struct error *error)
{
    const struct work *work = replayer->work;
    AUTO_BUFFER struct buffer entries = {0};
    char previous[GIT_ID_SIZE];
    char tree[GIT_ID_SIZE];
    text_copy(previous, sizeof(previous), replay_tree(replay));
    if (separate(replayer, session_tree(work, number), &entries, error) < 0 ||
        tree_build(&work->git, replay->base_tree, &entries, tree, error) < 0) {
        return -1;
    }
    if (text_equal(tree, previous)) {
        return 0;
    }
    struct replay_step *step = ARRAY_PUSH(replay->steps, replay->count);
    text_copy(step->tree, sizeof(step->tree), tree);
    step->message = number < work->commit_count ? work->commits[number].message : NULL;
    if (changes_between(&work->git, previous, tree, &step->changes, error) < 0) {
        return -1;
    }
    replayer->change_count += step->changes.count;
    if (replayer->change_count > WORK_MAX_CHANGES) {
        error_set(error, "its commits pass the limit of %d changed files in all", WORK_MAX_CHANGES);
        return work_refuse(error);
    }
    return 0;
}

static void find_overlap(const struct replayer *replayer, struct replay *replay)
{
    const struct changes *changes = &replayer->work->changes;
    for (size_t index = 0; index < changes->count; index++) {
        const char *path = changes->items[index].path;
        if (changes_find(&replayer->dirty, path) != NULL ||
            changes_find(&replayer->staged, path) != NULL) {
            strings_add(&replay->overlap, path);
        }
    }
    for (size_t index = 0; index < replayer->entangled.count; index++) {
        strings_add_unique(&replay->overlap, replayer->entangled.items[index]);
    }
}

/*
 * The diff that a person reads starts from the snapshot, so it can show more than the commits do.
 */
static int find_taken_back(const struct work *work, struct replay *replay, struct error *error)
{
    AUTO_CHANGES struct changes landing = {0};
    if (replay->overlap.count > 0 &&
        changes_between(&work->git, replay->base_tree, replay_tree(replay), &landing, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < replay->overlap.count; index++) {
        const char *path = replay->overlap.items[index];
        const struct change *shown = changes_find(&work->changes, path);
        if (shown != NULL && !change_is_submodule(shown) && changes_find(&landing, path) == NULL) {
            strings_add(&replay->taken_back, path);
        }
    }
    return 0;
}

int replay_work(struct work *work, struct replay *replay, struct error *error)
{
    CLEANUP(replayer_finish) struct replayer replayer = {.work = work};
    const char *staged = work->record->start.staged;
    if (find_trees(&replayer, replay, error) < 0 ||
        changes_between(&work->git, replayer.start, work->before, &replayer.dirty, error) < 0 ||
        (staged[0] != '\0' &&
         changes_between(&work->git, replayer.start, staged, &replayer.staged, error) < 0) ||
        find_base(&replayer, replay, error) < 0) {
        return -1;
    }
    for (size_t number = 0; number <= work->commit_count; number++) {
        if (add_step(&replayer, number, replay, error) < 0) {
            return -1;
        }
    }
    find_overlap(&replayer, replay);
    return find_taken_back(work, replay, error);
}

const char *replay_tree(const struct replay *replay)
{
    return replay->count > 0 ? replay->steps[replay->count - 1].tree : replay->base_tree;
}

void replay_finish(struct replay *replay)
{
    for (size_t index = 0; index < replay->count; index++) {
        changes_finish(&replay->steps[index].changes);
    }
    free(replay->steps);
    strings_finish(&replay->overlap);
    strings_finish(&replay->taken_back);
    *replay = (struct replay){0};
}
