#include "agentd/session/workspace/hidden_blobs.h"

#include "agentd/session/workspace/renames.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <string.h>

#define EMPTY_BLOB_SHA1 "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
#define EMPTY_BLOB_SHA256 "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813"

/*
 * A search begins with the names that are hidden. Each round then finds other names that those
 * files have had, by their contents or by a rename, and takes every version under the new names
 * too.
 */
struct search {
    const struct project_scan *scan;
    const struct repository *repository;
    const struct history *history;
    const struct git *git;
    struct git_present *present;
    struct strings credentials; /* Paths that were deleted, and are named as credentials are. */
    struct buffer files;        /* The HISTORY_FILES of every piece. */
    struct buffer moves;        /* Their HISTORY_MOVES. */
    struct strings names;       /* That a hidden file has had. */
    struct strings newest;      /* Those of them that the last round found. */
    struct strings commits;     /* That may have renamed a file to one of the newest. */
    struct renames renames;
    struct strings successors; /* Versions of visible files that now have one of the names. */
    struct strings ids;        /* That a hidden file has had. */
    struct strings released;   /* Those of them that a visible file has too. */
    struct hidden_blobs *hidden;
};

static void search_finish(struct search *search)
{
    strings_finish(&search->credentials);
    buffer_finish(&search->files);
    buffer_finish(&search->moves);
    strings_finish(&search->names);
    strings_finish(&search->newest);
    strings_finish(&search->commits);
    renames_finish(&search->renames);
    strings_finish(&search->successors);
    strings_finish(&search->ids);
    strings_finish(&search->released);
}

int git_present_list(const struct repository *repository, const struct git *git,
                     struct git_present *present, struct error *error)
{
    if (present->is_listed) {
        return 0;
    }
    present->is_listed = true;
    if (git_entries_of_index(git, &present->index, error) < 0) {
        return -1;
    }
    /* A treeless clone that was never checked out lacks even HEAD's tree. */
    bool is_read = repository->head[0] == '\0' ||
                   git_entries_of_commit(git, repository->head, &present->head, error) == 0;
    return is_read || repository->partial ? 0 : -1;
}

void git_present_finish(struct git_present *present)
{
    git_entries_finish(&present->index);
    git_entries_finish(&present->head);
}

static bool is_hidden(const struct search *search, const char *path)
{
    return strings_search(&search->credentials, path) ||
           (project_scan_hides_anything(search->scan) &&
            project_scan_hides(search->scan, search->repository, path));
}

static bool is_shown(const struct search *search, const char *path)
{
    AUTO_FREE char *whole = path_join(search->repository->prefix, path);
    const struct project_scan_entry *entry = project_scan_find(search->scan, whole);
    return entry != NULL && !entry->hidden && !entry->unreadable;
}

static void find_deleted_credentials(struct search *search)
{
    const struct repository *repository = search->repository;
    for (size_t piece = 0; piece < search->history->pieces.count; piece++) {
        const struct strings *paths = &search->history->pieces.items[piece].credentials;
        for (size_t index = 0; index < paths->count; index++) {
            const char *path = paths->items[index];
            AUTO_FREE char *whole = path_join(repository->prefix, path);
            if (!strings_search(&repository->tracked, path) &&
                path_patterns_match(search->scan->allow_read, whole) == NULL) {
                strings_add(&search->credentials, path);
            }
        }
    }
    strings_sort_unique(&search->credentials);
}

typedef void file_visitor(struct search *search, const char *path, const char *ids);

static void visit_list(struct search *search, const struct buffer *list, file_visitor *visit)
{
    const char *end = buffer_text(list) + list->length;
    for (const char *path = buffer_text(list); path < end;) {
        const char *ids = path + strlen(path) + 1;
        visit(search, path, ids);
        path = ids + strlen(ids) + 1;
    }
}

static void visit_present(struct search *search, file_visitor *visit)
{
    const struct git_entries *lists[] = {&search->present->index, &search->present->head};
    for (size_t list = 0; list < ARRAY_LENGTH(lists); list++) {
        for (size_t index = 0; index < lists[list]->count; index++) {
            const struct git_entry *entry = &lists[list]->items[index];
            if (!git_entry_is_directory(entry)) {
                visit(search, entry->path, git_entry_is_submodule(entry) ? "" : entry->id);
            }
        }
    }
}

static void take_versions(struct search *search, const char *ids)
{
    size_t digits = repository_id_digits(search->repository);
    for (; *ids != '\0'; ids += digits) {
        AUTO_FREE char *id = xstrndup(ids, digits);
        if (!strings_search(&search->successors, id)) {
            strings_add(&search->ids, id);
        }
    }
}

static void take_if_hidden(struct search *search, const char *path, const char *ids)
{
    if (is_hidden(search, path)) {
        strings_add(&search->newest, path);
        take_versions(search, ids);
    }
}

static void take_if_newest(struct search *search, const char *path, const char *ids)
{
    if (strings_search(&search->newest, path)) {
        take_versions(search, ids);
    }
}

static void note_move_if_newest(struct search *search, const char *path, const char *commit)
{
    if (strings_search(&search->newest, path)) {
        strings_add(&search->commits, commit);
    }
}

/* A .env that is still a plain copy of .env.example is no reason to withhold anything. */
static void release_if_shown(struct search *search, const char *path, const char *id)
{
    if (strings_search(&search->ids, id) && is_shown(search, path)) {
        strings_add(&search->released, id);
    }
}

static void note_if_holder(struct search *search, const char *path, const char *ids)
{
    size_t digits = repository_id_digits(search->repository);
    for (; *ids != '\0'; ids += digits) {
        char id[GIT_ID_SIZE] = "";
        memcpy(id, ids, digits);
        if (strings_search(&search->hidden->ids, id)) {
            if (!strings_search(&search->names, path) && !is_shown(search, path)) {
                strings_add(&search->newest, path);
            }
            return;
        }
    }
}

/* A hidden file that was renamed is still in git under its old name. */
static int hash_hidden_files(const struct search *search, struct strings *ids, struct error *error)
{
    const struct project_scan *scan = search->scan;
    AUTO_BUFFER struct buffer paths = {0};
    size_t count = 0;
    for (size_t index = 0; index < scan->count && count < HIDDEN_BLOBS_MOST_FILES; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (entry->hidden && !entry->unreadable && S_ISREG(entry->status.st_mode) &&
            entry->status.st_size > 0 && entry->status.st_size <= HIDDEN_BLOBS_MOST_BYTES) {
            AUTO_FREE char *path = path_join(scan->root, entry->path);
            git_append_quoted(&paths, path, strlen(path));
            buffer_append_byte(&paths, '\n');
            count++;
        }
    }
    return count == 0
               ? 0
               : git_run_for_list(&search->history->cache.git,
                                  GIT_ARGUMENTS("hash-object", "--no-filters", "--stdin-paths"),
                                  &paths, '\n', ids, error);
}

static bool is_in_index(const struct search *search, const char *id)
{
    const struct buffer *text = &search->present->index.text;
    return memmem(buffer_text(text), text->length, id, strlen(id)) != NULL;
}

static int find_candidates(struct search *search, struct error *error)
{
    const struct history *history = search->history;
    AUTO_STRINGS struct strings hashed = {0};
    for (size_t index = 0; index < history->pieces.count; index++) {
        const struct history_piece *piece = &history->pieces.items[index];
        if (history_piece_read(&history->cache, piece, HISTORY_FILES, &search->files, error) < 0 ||
            history_piece_read(&history->cache, piece, HISTORY_MOVES, &search->moves, error) < 0) {
            return -1;
        }
    }
    if (hash_hidden_files(search, &hashed, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < hashed.count; index++) {
        if (history_has(history, hashed.items[index]) || is_in_index(search, hashed.items[index])) {
            strings_add(&search->ids, hashed.items[index]);
        }
    }
    visit_list(search, &search->files, take_if_hidden);
    bool is_needed = search->ids.count > 0;
    for (size_t index = 0; !is_needed && index < search->repository->tracked.count; index++) {
        is_needed = is_hidden(search, search->repository->tracked.items[index]);
    }
    const struct repository *repository = search->repository;
    bool has_staged = search->present->is_listed;
    if (is_needed && (git_present_list(repository, search->git, search->present, error) < 0 ||
                      (has_staged &&
                       renames_add_staged(repository, search->git, &search->renames, error) < 0))) {
        return -1;
    }
    visit_present(search, take_if_hidden);
    return 0;
}

static void keep_unreleased(struct search *search)
{
    strings_sort_unique(&search->ids);
    strings_add_vector(&search->released, GIT_ARGUMENTS(EMPTY_BLOB_SHA1, EMPTY_BLOB_SHA256));
    visit_present(search, release_if_shown);
    strings_sort(&search->released);
    strings_finish(&search->hidden->ids);
    for (size_t index = 0; index < search->ids.count; index++) {
        if (!strings_search(&search->released, search->ids.items[index])) {
            strings_add(&search->hidden->ids, search->ids.items[index]);
        }
    }
}

static int ask_about_newest(struct search *search, struct error *error)
{
    strings_finish(&search->commits);
    if (search->newest.count > 0) {
        visit_list(search, &search->moves, note_move_if_newest);
    }
    strings_sort_unique(&search->commits);
    return renames_add_committed(search->repository, search->git, &search->commits,
                                 &search->renames, error);
}

static int note_former_names(struct search *search, struct error *error)
{
    for (size_t index = 0; index < search->renames.count; index++) {
        const struct rename *rename = &search->renames.items[index];
        if (!strings_search(&search->names, rename->to) ||
            strings_search(&search->names, rename->from)) {
            continue;
        }
        strings_add(&search->newest, rename->from);
        if (rename->commit != NULL && is_shown(search, rename->from) &&
            renames_list_successors(search->repository, search->git, rename, &search->successors,
                                    error) < 0) {
            return -1;
        }
    }
    strings_sort(&search->successors);
    return 0;
}

/* Makes `newest` the names that are still unknown, and takes their versions. */
static int run_round(struct search *search, struct error *error)
{
    strings_sort_unique(&search->newest);
    strings_add_vector(&search->names, strings_vector(&search->newest));
    strings_sort(&search->names);
    if (ask_about_newest(search, error) < 0) {
        return -1;
    }
    strings_finish(&search->newest);
    keep_unreleased(search);
    if (search->hidden->ids.count > 0) {
        visit_list(search, &search->files, note_if_holder);
        visit_present(search, note_if_holder);
    }
    if (note_former_names(search, error) < 0) {
        return -1;
    }
    strings_sort_unique(&search->newest);
    if (search->newest.count > 0) {
        visit_list(search, &search->files, take_if_newest);
        visit_present(search, take_if_newest);
    }
    return 0;
}

int hidden_blobs_find(const struct hidden_blobs_request *request, struct hidden_blobs *hidden,
                      struct error *error)
{
    CLEANUP(search_finish)
    struct search search = {
        .scan = request->scan,
        .repository = request->history->cache.repository,
        .history = request->history,
        .git = request->git,
        .present = request->present,
        .hidden = hidden,
    };
    find_deleted_credentials(&search);
    if (search.credentials.count == 0 && !project_scan_hides_anything(search.scan)) {
        return 0;
    }
    if (find_candidates(&search, error) < 0) {
        return -1;
    }
    do {
        if (run_round(&search, error) < 0) {
            return -1;
        }
    } while (search.newest.count > 0);
    for (size_t index = 0; index < search.names.count; index++) {
        if (!is_shown(&search, search.names.items[index])) {
            strings_add(&hidden->paths, search.names.items[index]);
        }
    }
    return 0;
}

void hidden_blobs_finish(struct hidden_blobs *hidden)
{
    strings_finish(&hidden->ids);
    strings_finish(&hidden->paths);
}
