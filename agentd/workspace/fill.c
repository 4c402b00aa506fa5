#include "agentd/workspace/fill.h"

#include "agentd/workspace/copy.h"
#include "agentd/workspace/git_copy.h"
#include "common/base/encoding.h"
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

/* Two requests with the same fingerprint make the same copy. */
static char *fingerprint(const struct workspace_request *request, const struct survey *survey)
{
    struct sha256_stream *stream = sha256_stream_create();
    add_text(stream, CHOCK_VERSION);
    add_text(stream, request->clean ? request->session : NULL);
    add_text(stream, request->policy_text != NULL ? "policy" : NULL);
    add_bytes(stream, request->policy_text != NULL ? request->policy_text : "",
              request->policy_length);
    add_list(stream, request->deny_read);
    add_list(stream, &survey->checkouts);
    add_list(stream, &survey->hidden);
    add_list(stream, &survey->unreadable);
    for (size_t index = 0; index < survey->repository_count; index++) {
        add_repository(stream, survey->repositories[index]);
    }
    for (size_t index = 0; index < survey->count; index++) {
        const struct survey_entry *entry = &survey->entries[index];
        if (survey_is_copied(survey, entry) || (entry->hidden && S_ISREG(entry->status.st_mode))) {
            AUTO_FREE char *origin = copy_origin(survey, entry);
            add_text(stream, entry->path);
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

int fill_read_manifest(const struct store *store, struct manifest *manifest, struct error *error)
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

enum spare_state {
    SPARE_USELESS,
    SPARE_FILES, /* Its working files are as they were copied. */
    SPARE_WHOLE, /* So is everything else, and the project has not changed. */
};

static enum spare_state judge_spare(const struct store *store, struct record *record,
                                    struct manifest *manifest)
{
    AUTO_FREE char *path = store_path(store, STORE_SPARE_RECORD);
    AUTO_FREE char *tree = store_path(store, STORE_TREE);
    AUTO_RECORD struct record spare = {0};
    AUTO_MANIFEST struct manifest now = {0};
    AUTO_MANIFEST_CHANGES struct manifest_changes changes = {0};
    struct error ignored = {0};
    if (record_read(path, &spare, &ignored) < 0 ||
        fill_read_manifest(store, manifest, &ignored) < 0 ||
        manifest_scan(tree, &now, &ignored) < 0) {
        return SPARE_USELESS;
    }
    manifest_compare(manifest, &now, &changes);
    if (changes.files.count > 0 || changes.directories) {
        return SPARE_USELESS;
    }
    if (changes.git || !text_equal(spare.fingerprint, record->fingerprint)) {
        return SPARE_FILES;
    }
    record->start = spare.start;
    return SPARE_WHOLE;
}

static int write_manifest(const struct survey *survey, const struct store *store,
                          struct manifest *manifest, struct error *error)
{
    AUTO_FREE char *tree = store_path(store, STORE_TREE);
    AUTO_FREE char *path = store_path(store, STORE_MANIFEST);
    AUTO_BUFFER struct buffer text = {0};
    manifest_finish(manifest);
    if (manifest_scan(tree, manifest, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < survey->count; index++) {
        struct manifest_entry *copied = manifest_find(manifest, survey->entries[index].path);
        if (copied != NULL) {
            free(copied->origin);
            copied->origin = copy_origin(survey, &survey->entries[index]);
        }
    }
    manifest_format(manifest, &text);
    return file_replace(path, text.data, text.length, 0600, error) < 0
               ? -1
               : manifest_settle(manifest, store->lock, error);
}

int fill_store(const struct workspace_request *request, const struct survey *survey,
               const struct store *store, struct record *record, struct manifest *manifest,
               struct error *error)
{
    record->fingerprint = fingerprint(request, survey);
    enum spare_state spare = judge_spare(store, record, manifest);
    if (spare == SPARE_WHOLE) {
        return 0;
    }
    if (spare == SPARE_USELESS) {
        manifest_finish(manifest);
    }
    const char *const stale[] = {
        STORE_SPARE_RECORD,
        STORE_GIT,
        STORE_OBJECTS,
        spare == SPARE_USELESS ? STORE_TREE : NULL,
        NULL,
    };
    AUTO_FREE char *tree = store_path(store, STORE_TREE);
    struct git_copy_request repositories = {
        .survey = survey,
        .store = store,
        .clean = request->clean,
        .policy_text = request->policy_text,
        .policy_length = request->policy_length,
    };
    if (store_clear(store, stale, error) < 0 ||
        copy_files(survey, manifest, request->clean, tree, error) < 0 ||
        git_copy_create(&repositories, &record->start, error) < 0 ||
        copy_directory_times(survey, tree, error) < 0) {
        return -1;
    }
    return write_manifest(survey, store, manifest, error);
}
