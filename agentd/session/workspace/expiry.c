#include "agentd/session/workspace/expiry.h"

#include "agentd/session/workspace/disk_use.h"
#include "agentd/session/workspace/exchange.h"
#include "agentd/session/workspace/kept_output.h"
#include "agentd/session/workspace/thin.h"
#include "agentd/state/config.h"
#include "common/base/clock.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <errno.h>
#include <stdlib.h>

#define LAST_LOOK "chock/workspaces-expiry" /* A lock, whose time is that of the last look. */

enum { LOOK_INTERVAL_MS = 3600 * 1000 };

static int64_t modified_ms(const char *path)
{
    struct stat status;
    return stat(path, &status) < 0
               ? 0
               : (int64_t)status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000;
}

static void add(struct expirables *expirables, struct expirable expirable, const char *project,
                const char *session)
{
    expirable.project = xstrdup(project);
    expirable.session = session != NULL ? xstrdup(session) : NULL;
    *ARRAY_PUSH(expirables->items, expirables->count) = expirable;
}

/* Release 0.2.0 recorded no size. */
static uint64_t tree_bytes(const struct store *store, const char *record_name)
{
    AUTO_FREE char *path = store_path(store, record_name);
    AUTO_FREE char *tree = store_path(store, STORE_TREE);
    AUTO_RECORD struct record record = {0};
    return record_read(path, &record, &(struct error){0}) == 0 && record.bytes > 0
               ? (uint64_t)record.bytes
               : disk_use_measure(tree);
}

static void find_in_copy(const char *project, const char *session, struct expirables *expirables)
{
    AUTO_FREE char *directory = xasprintf("%s/" STORE_WORK "/%s", project, session);
    const struct store store = {.directory = directory};
    AUTO_FREE char *record = store_path(&store, STORE_RECORD);
    struct expirable found = {.used_ms = modified_ms(record)};
    if (!store_has(&store, STORE_RECORD) && !store_has(&store, STORE_EXCHANGE)) {
        found.kind = EXPIRABLE_DEBRIS;
        found.bytes = disk_use_measure(directory);
        add(expirables, found, project, session);
        return;
    }
    /* A crash can leave a second tree beside a thin one. */
    if (!store_has(&store, STORE_THIN) || store_has(&store, STORE_PREVIOUS) ||
        store_has(&store, STORE_NEXT)) {
        found.kind = EXPIRABLE_UNCHANGED;
        found.bytes = tree_bytes(&store, STORE_RECORD);
        add(expirables, found, project, session);
    }
    if (store_has(&store, STORE_OUTPUT)) {
        found.kind = EXPIRABLE_OUTPUT;
        found.bytes = kept_output_bytes(&store);
        add(expirables, found, project, session);
    }
}

/* A session that finds all as it was does not touch the cache, but it does take the spare. */
static int64_t cache_used_ms(const char *project, const char *cache)
{
    AUTO_STRINGS struct strings paths = {0};
    strings_add(&paths, project);
    path_glob(cache, "*/*", &paths);
    int64_t latest = 0;
    for (size_t index = 0; index < paths.count; index++) {
        int64_t modified = modified_ms(paths.items[index]);
        latest = modified > latest ? modified : latest;
    }
    return latest;
}

void expirables_find(const char *project, struct expirables *expirables)
{
    AUTO_STRINGS struct strings sessions = {0};
    store_list(project, &sessions, &(struct error){0});
    for (size_t index = 0; index < sessions.count; index++) {
        find_in_copy(project, sessions.items[index], expirables);
    }
    AUTO_FREE char *spare = path_join(project, STORE_SPARE);
    AUTO_FREE char *cache = path_join(project, STORE_CACHE);
    if (file_exists(spare)) {
        uint64_t bytes = tree_bytes(&(struct store){.directory = spare}, STORE_SPARE_RECORD);
        add(expirables,
            (struct expirable){EXPIRABLE_SPARE, .used_ms = modified_ms(spare), .bytes = bytes},
            project, NULL);
    }
    if (file_exists(cache)) {
        add(expirables,
            (struct expirable){EXPIRABLE_CACHE, .used_ms = cache_used_ms(project, cache),
                               .bytes = disk_use_measure(cache)},
            project, NULL);
    }
}

/* What it is was found without the lock, so each step looks again. */
static int remove_from_copy(const struct expirable *expirable, struct error *error)
{
    AUTO_STORE struct store store = STORE_INIT;
    if (store_open(expirable->project, expirable->session, &store, error) < 0 ||
        exchange_complete(&store, error) < 0) {
        return -1;
    }
    if (!store_has(&store, STORE_RECORD) && expirable->kind == EXPIRABLE_DEBRIS) {
        return store_remove(&store, error);
    }
    if (expirable->kind == EXPIRABLE_OUTPUT) {
        return store_has(&store, STORE_DISPOSABLE) ? store_remove(&store, error)
                                                   : kept_output_remove(&store, error);
    }
    return expirable->kind == EXPIRABLE_UNCHANGED ? thin_for_good(&store, error) : 0;
}

int expirable_remove(const struct expirable *expirable, struct error *error)
{
    if (expirable->session != NULL) {
        if (remove_from_copy(expirable, error) < 0 && error->number != ENOENT) {
            return -1;
        }
        error_clear(error);
        return 0;
    }
    return expirable->kind == EXPIRABLE_SPARE ? store_remove_spare(expirable->project, error)
                                              : store_remove_caches(expirable->project, error);
}

void expirables_finish(struct expirables *expirables)
{
    for (size_t index = 0; index < expirables->count; index++) {
        free(expirables->items[index].project);
        free(expirables->items[index].session);
    }
    free(expirables->items);
    *expirables = (struct expirables){0};
}

int expiry_budget(uint64_t *budget, struct error *error)
{
    AUTO_CONFIG struct config config = {0};
    if (config_load(&config, error) < 0) {
        return -1;
    }
    *budget = config.cache_size != 0 ? config.cache_size : EXPIRY_DEFAULT_BUDGET;
    return 0;
}

static int compare_ages(const void *left, const void *right)
{
    const struct expirable *first = left;
    const struct expirable *second = right;
    if (first->used_ms != second->used_ms) {
        return first->used_ms < second->used_ms ? -1 : 1;
    }
    return (int)first->kind - (int)second->kind;
}

static void fit_budget(struct expirables *all, uint64_t budget, const char *project,
                       const char *session)
{
    uint64_t total = 0;
    for (size_t index = 0; index < all->count; index++) {
        total += all->items[index].bytes;
    }
    qsort(all->items, all->count, sizeof(*all->items), compare_ages);
    for (const struct expirable *each = all->items; each < all->items + all->count; each++) {
        bool just_used = text_equal(each->project, project) &&
                         (each->session == NULL || text_equal(each->session, session));
        if ((total > budget || each->kind == EXPIRABLE_DEBRIS) && !just_used &&
            expirable_remove(each, &(struct error){0}) == 0) {
            total -= each->bytes;
        }
    }
}

void expiry_enforce(const char *project, const char *session, bool added)
{
    struct error ignored = {0};
    AUTO_FREE char *path = NULL;
    if (path_xdg(PATH_STATE, LAST_LOOK, &path, &ignored) < 0 ||
        (!added && llabs(clock_now_ms() - modified_ms(path)) < LOOK_INTERVAL_MS)) {
        return;
    }
    AUTO_CLOSE int lock = file_lock(path, false, &ignored);
    AUTO_STRINGS struct strings projects = {0};
    AUTO_EXPIRABLES struct expirables all = {0};
    uint64_t budget = 0;
    if (lock < 0 || futimens(lock, NULL) < 0 || expiry_budget(&budget, &ignored) < 0 ||
        store_list_projects(&projects, &ignored) < 0) {
        return;
    }
    for (size_t index = 0; index < projects.count; index++) {
        expirables_find(projects.items[index], &all);
    }
    if (all.count > 0) {
        fit_budget(&all, budget, project, session);
    }
}
