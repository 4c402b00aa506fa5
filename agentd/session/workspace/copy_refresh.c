#include "agentd/session/workspace/copy_refresh.h"

#include "agentd/session/workspace/copy.h"
#include "agentd/session/workspace/git_copy.h"
#include "agentd/session/workspace/history_packs.h"
#include "common/base/encoding.h"
#include "common/base/parallel.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/crypto/digest.h"

#include <stdlib.h>
#include <string.h>

enum { MANIFEST_LIMIT = 1 << 30 };

static void add_bytes(struct sha256_stream *stream, const void *bytes, size_t length)
{
    sha256_stream_add(stream, &length, sizeof(length));
    sha256_stream_add(stream, bytes, length);
}

static void add_text(struct sha256_stream *stream, const char *text)
{
    add_bytes(stream, text != NULL ? text : "", text != NULL ? strlen(text) + 1 : 0);
}

static void add_list(struct sha256_stream *stream, const struct strings *list)
{
    for (size_t index = 0; list != NULL && index < list->count; index++) {
        add_text(stream, list->items[index]);
    }
    add_text(stream, NULL);
}

static void add_repository(struct sha256_stream *stream, const struct repository *repository)
{
    const struct buffer *files[] = {
        &repository->refs,    &repository->index,      &repository->shallow,
        &repository->exclude, &repository->attributes, &repository->sparse,
    };
    add_text(stream, repository->prefix);
    add_text(stream, repository->head);
    add_text(stream, repository->branch);
    add_list(stream, &repository->settings);
    for (size_t index = 0; index < ARRAY_LENGTH(files); index++) {
        add_bytes(stream, buffer_text(files[index]), files[index]->length);
    }
}

char *copy_fingerprint(const struct workspace_request *request, const struct project_scan *scan)
{
    struct sha256_stream *stream = sha256_stream_create();
    add_text(stream, CHOCK_VERSION);
    add_text(stream, request->clean ? request->session : NULL);
    add_text(stream, request->policy_text != NULL ? "policy" : NULL);
    add_bytes(stream, request->policy_text != NULL ? request->policy_text : "",
              request->policy_length);
    for (size_t index = 0; index < scan->denied.count; index++) {
        add_list(stream, &scan->denied.lists[index].deny);
        add_list(stream, &scan->denied.lists[index].allow);
    }
    add_list(stream, &scan->checkouts);
    add_list(stream, &scan->hidden);
    add_list(stream, &scan->unreadable);
    for (size_t index = 0; index < scan->repository_count; index++) {
        add_repository(stream, scan->repositories[index]);
    }
    for (size_t index = 0; index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (project_scan_is_copied(scan, entry) ||
            (entry->hidden && !S_ISDIR(entry->status.st_mode))) {
            AUTO_FREE char *origin = copy_origin(scan, entry);
            add_text(stream, entry->path);
            add_text(stream, entry->stand_in);
            add_text(stream, text_ends_with(origin, "?") ? request->session : origin);
        }
    }
    uint8_t digest[SHA256_SIZE];
    char hex[SHA256_HEX_SIZE];
    sha256_stream_take(stream, digest);
    sha256_stream_destroy(stream);
    hex_encode(digest, sizeof(digest), hex);
    return xstrdup(hex);
}

int copy_read_manifest(const struct store *store, struct manifest *manifest, struct error *error)
{
    AUTO_FREE char *path = store_path(store, STORE_MANIFEST);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(path, MANIFEST_LIMIT, &text, error) < 0) {
        return -1;
    }
    return manifest_parse(buffer_text(&text), text.length, manifest, error) < 0
               ? error_wrap(error, "%s", path)
               : 0;
}

/* One refresh. Jobs that run side by side write different parts of it. */
struct refresh {
    const struct workspace_request *request;
    const struct store *store;
    struct project_scan *scan;
    struct record *record;
    struct manifest *manifest;
    const struct repository *own; /* For a job that runs while the scan grows. */
    struct record spare;
    bool files_intact; /* The spare's working files are as they were copied. */
    bool git_intact;   /* So are its git directories. */
    struct git_copy_request repositories;
};

static void refresh_finish(struct refresh *refresh)
{
    record_finish(&refresh->spare);
}

static int walk_project(struct refresh *refresh, struct error *error)
{
    if (project_scan_complete(refresh->scan, refresh->store, error) < 0) {
        return -1;
    }
    refresh->record->fingerprint = copy_fingerprint(refresh->request, refresh->scan);
    return 0;
}

static int look_at_project(void *context, struct error *error)
{
    struct refresh *refresh = context;
    const struct workspace_request *request = refresh->request;
    return project_scan_begin(request->root, request->settings, refresh->scan, error) < 0
               ? -1
               : walk_project(refresh, error);
}

/* Never fails: a spare that cannot be checked is not used. */
static int look_at_spare(void *context, struct error *error)
{
    struct refresh *refresh = context;
    AUTO_FREE char *path = store_path(refresh->store, STORE_SPARE_RECORD);
    AUTO_FREE char *tree = store_path(refresh->store, STORE_TREE);
    AUTO_MANIFEST struct manifest now = {0};
    AUTO_MANIFEST_CHANGES struct manifest_changes changes = {0};
    if (record_read(path, &refresh->spare, error) == 0 &&
        copy_read_manifest(refresh->store, refresh->manifest, error) == 0 &&
        manifest_scan(tree, &now, error) == 0) {
        manifest_compare(refresh->manifest, &now, &changes);
        refresh->files_intact =
            changes.files.count + changes.ignored.count + changes.built.count == 0 &&
            !changes.directories;
        refresh->git_intact = !changes.git;
    }
    return 0;
}

static int copy_working_files(void *context, struct error *error)
{
    const struct refresh *refresh = context;
    AUTO_FREE char *tree = store_path(refresh->store, STORE_TREE);
    return copy_files(refresh->scan, refresh->manifest, refresh->request->clean, tree, error);
}

static int pack_history(void *context, struct error *error)
{
    const struct refresh *refresh = context;
    return git_copy_prepare(&refresh->repositories, error);
}

static int take_snapshot(void *context, struct error *error)
{
    const struct refresh *refresh = context;
    return git_copy_snapshot(&refresh->repositories, &refresh->record->start, error);
}

static int write_manifest(void *context, struct error *error)
{
    const struct refresh *refresh = context;
    const struct project_scan *scan = refresh->scan;
    const struct store *store = refresh->store;
    struct manifest *manifest = refresh->manifest;
    AUTO_FREE char *tree = store_path(store, STORE_TREE);
    AUTO_FREE char *path = store_path(store, STORE_MANIFEST);
    AUTO_BUFFER struct buffer text = {0};
    manifest_finish(manifest);
    if (manifest_scan(tree, manifest, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < scan->count; index++) {
        struct manifest_entry *copied = manifest_find(manifest, scan->entries[index].path);
        if (copied != NULL && !scan->entries[index].hidden) {
            free(STEAL(copied->origin));
            copied->original = stamp_of(&scan->entries[index].status);
            copied->is_unsettled = !stamp_is_settled(&scan->entries[index].status, scan->started);
            copied->is_ignored = scan->entries[index].ignored != PROJECT_SCAN_NONE;
        }
    }
    manifest_format(manifest, &text);
    return file_replace(path, text.data, text.length, 0600, error) < 0
               ? -1
               : manifest_settle(manifest, store->lock, error);
}

/* Gives a copy that has its working files everything else. */
static int finish_copy(struct refresh *refresh, struct error *error)
{
    AUTO_FREE char *tree = store_path(refresh->store, STORE_TREE);
    if (git_copy_create(&refresh->repositories, &refresh->record->start, error) < 0 ||
        copy_directory_times(refresh->scan, tree, error) < 0) {
        return -1;
    }
    return parallel_pair(take_snapshot, write_manifest, refresh, error);
}

/* Uses what it can of a spare, which may be nothing. */
static int refresh_spare(struct refresh *refresh, struct error *error)
{
    if (parallel_pair(look_at_project, look_at_spare, refresh, error) < 0) {
        return -1;
    }
    if (refresh->files_intact && refresh->git_intact &&
        text_equal(refresh->spare.fingerprint, refresh->record->fingerprint)) {
        refresh->record->start = refresh->spare.start;
        return 0;
    }
    const char *const stale[] = {
        STORE_SPARE_RECORD,
        STORE_GIT,
        STORE_OBJECTS,
        refresh->files_intact ? NULL : STORE_TREE,
        NULL,
    };
    if (!refresh->files_intact) {
        manifest_finish(refresh->manifest);
    }
    if (store_clear(refresh->store, stale, error) < 0 ||
        parallel_pair(copy_working_files, pack_history, refresh, error) < 0) {
        return -1;
    }
    return finish_copy(refresh, error);
}

static int walk_and_copy(void *context, struct error *error)
{
    return walk_project(context, error) < 0 ? -1 : copy_working_files(context, error);
}

/* Never fails: this only fills the cache, and git_copy_create will meet the same fault. */
static int pack_history_early(void *context, struct error *error)
{
    const struct refresh *refresh = context;
    AUTO_FREE char *cache = path_join(refresh->store->project, "cache");
    if (refresh->own != NULL) {
        history_packs_share(NULL, refresh->own, cache, NULL, &(bool){false}, error);
    }
    return 0;
}

/* Without deny_read the history is all but sure to be wanted, so its packing waits for no walk. */
static int copy_afresh(struct refresh *refresh, struct error *error)
{
    const struct workspace_request *request = refresh->request;
    if (project_scan_begin(request->root, request->settings, refresh->scan, error) < 0) {
        return -1;
    }
    refresh->own = project_scan_repository(refresh->scan);
    return parallel_pair(walk_and_copy, pack_history_early, refresh, error) < 0
               ? -1
               : finish_copy(refresh, error);
}

int copy_refresh(const struct workspace_request *request, const struct store *store,
                 struct project_scan *scan, struct record *record, struct manifest *manifest,
                 struct error *error)
{
    CLEANUP(refresh_finish)
    struct refresh refresh = {
        .request = request,
        .store = store,
        .scan = scan,
        .record = record,
        .manifest = manifest,
        .repositories = {scan, store, request->clean, request->policy_text, request->policy_length},
    };
    AUTO_FREE char *tree = store_path(store, STORE_TREE);
    bool denies = request->settings->hidden.count > 0;
    return denies || file_exists(tree) ? refresh_spare(&refresh, error)
                                       : copy_afresh(&refresh, error);
}
