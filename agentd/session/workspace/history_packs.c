#include "agentd/session/workspace/history_packs.h"

#include "agentd/session/workspace/cache_inventory.h"
#include "agentd/session/workspace/commit_list.h"
#include "agentd/session/workspace/git_directory.h"
#include "agentd/session/workspace/store.h"
#include "common/base/parallel.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/crypto/digest.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CONTENTS "contents.json"

enum {
    MOST_SHORT_PIECES = 40, /* Git slows down with many packs, so beyond this half are joined. */
    CONTENTS_LIMIT = 1 << 30,
    INVENTORY_READ_LIMIT = 16 << 10,
};

static void pieces_finish(struct history_pieces *pieces)
{
    for (size_t index = 0; index < pieces->count; index++) {
        history_piece_finish(&pieces->items[index]);
    }
    free(pieces->items);
    *pieces = (struct history_pieces){0};
}

static void move_piece(struct history_pieces *pieces, struct history_piece *piece)
{
    *ARRAY_PUSH(pieces->items, pieces->count) = *piece;
    *piece = (struct history_piece){0};
}

/* Makes `leading`, and after them the history's own pieces from `first` on, its pieces. */
static void replace_pieces(struct history *history, struct history_pieces *leading, size_t first)
{
    for (size_t index = first; index < history->pieces.count; index++) {
        move_piece(leading, &history->pieces.items[index]);
    }
    pieces_finish(&history->pieces);
    history->pieces = *leading;
    *leading = (struct history_pieces){0};
}

struct batch {
    const struct history_cache *cache;
    struct strings *runs; /* They borrow their lines. */
    struct history_piece *pieces;
    size_t count;
};

/* The last runs are the longest, and so begin first. */
static int make_piece(void *context, size_t turn, struct error *error)
{
    const struct batch *batch = context;
    size_t index = batch->count - 1 - turn;
    return history_piece_make(batch->cache, &batch->runs[index], &batch->pieces[index], error);
}

static int make_pieces(const struct history *history, struct strings *commits,
                       struct history_pieces *pieces, struct error *error)
{
    AUTO_FREE size_t *lengths = NULL;
    size_t count = commit_list_cut(commits, &lengths);
    if (count == 0) {
        return 0;
    }
    AUTO_FREE struct strings *runs = xcalloc(count, sizeof(*runs));
    for (size_t index = 0, start = 0; index < count; start += lengths[index++]) {
        runs[index] = (struct strings){commits->items + start, lengths[index]};
        *ARRAY_PUSH(pieces->items, pieces->count) = (struct history_piece){0};
    }
    struct batch batch = {&history->cache, runs, pieces->items + pieces->count - count, count};
    return parallel_run(count, make_piece, &batch, error);
}

/* Tips that the cache has seen are not named: git would walk back to the oldest of them. */
static int add_new_commits(struct history *history, struct error *error)
{
    const struct strings *tips = &history->cache.repository->tips;
    AUTO_BUFFER struct buffer range = {0};
    for (size_t index = 0; index < tips->count; index++) {
        if (!strings_search(&history->tips, tips->items[index])) {
            buffer_printf(&range, "%s\n", tips->items[index]);
        }
    }
    if (range.length == 0) {
        return 0;
    }
    for (size_t index = 0; index < history->pieces.count; index++) {
        git_append_list(&range, "^", &history->pieces.items[index].tips, '\n');
    }
    AUTO_STRINGS struct strings commits = {0};
    CLEANUP(pieces_finish) struct history_pieces added = {0};
    if (git_run_for_list(&history->cache.git,
                         GIT_ARGUMENTS("log", "--topo-order", COMMIT_LIST_FORMAT, "--stdin"),
                         &range, '\n', &commits, error) < 0 ||
        make_pieces(history, &commits, &added, error) < 0) {
        return -1;
    }
    replace_pieces(history, &added, 0);
    return 0;
}

static bool holds_all(const struct strings *sorted, const struct strings *wanted)
{
    for (size_t index = 0; index < wanted->count; index++) {
        if (!strings_search(sorted, wanted->items[index])) {
            return false;
        }
    }
    return true;
}

/* Adds to `kept` the piece, or new pieces for those of its commits that are reached. */
static int keep_reached(const struct history *history, struct history_piece *piece,
                        const struct strings *reached, struct history_pieces *kept,
                        struct error *error)
{
    if (holds_all(reached, &piece->tips)) {
        move_piece(kept, piece);
        return 0;
    }
    AUTO_STRINGS struct strings commits = {0};
    AUTO_STRINGS struct strings rest = {0};
    if (history_piece_read_commits(&history->cache, piece, &commits, error) < 0) {
        return -1;
    }
    commit_list_keep_reached(&commits, reached, &rest);
    return make_pieces(history, &rest, kept, error);
}

/* From the newest piece to the oldest, so that every child of a piece has been seen before it. */
static int drop_unreached(struct history *history, struct error *error)
{
    AUTO_STRINGS struct strings reached = {0};
    CLEANUP(pieces_finish) struct history_pieces kept = {0};
    strings_add_vector(&reached, strings_vector(&history->cache.repository->tips));
    for (size_t index = 0; index < history->pieces.count; index++) {
        size_t first = kept.count;
        if (keep_reached(history, &history->pieces.items[index], &reached, &kept, error) < 0) {
            return -1;
        }
        for (; first < kept.count; first++) {
            strings_add_vector(&reached, strings_vector(&kept.items[first].parents));
        }
        strings_sort_unique(&reached);
    }
    replace_pieces(history, &kept, history->pieces.count);
    return 0;
}

static int join_newest(struct history *history, struct error *error)
{
    size_t short_count = 0;
    for (size_t index = 0; index < history->pieces.count; index++) {
        short_count += history->pieces.items[index].commit_count < COMMIT_LIST_LONGEST_RUN;
    }
    if (short_count <= MOST_SHORT_PIECES) {
        return 0;
    }
    AUTO_STRINGS struct strings commits = {0};
    CLEANUP(pieces_finish) struct history_pieces joined = {0};
    for (size_t index = 0; index < MOST_SHORT_PIECES / 2; index++) {
        if (history_piece_read_commits(&history->cache, &history->pieces.items[index], &commits,
                                       error) < 0) {
            return -1;
        }
    }
    if (make_pieces(history, &commits, &joined, error) < 0) {
        return -1;
    }
    replace_pieces(history, &joined, MOST_SHORT_PIECES / 2);
    return 0;
}

static int update_commits(struct history *history, struct error *error)
{
    const struct strings *tips = &history->cache.repository->tips;
    if (tips->count == history->tips.count && holds_all(&history->tips, tips)) {
        return 0;
    }
    history->changed = true;
    if (add_new_commits(history, error) < 0 || drop_unreached(history, error) < 0 ||
        join_newest(history, error) < 0) {
        return -1;
    }
    strings_finish(&history->tips);
    strings_add_vector(&history->tips, strings_vector(tips));
    return 0;
}

static int update_tags(struct history *history, struct error *error)
{
    AUTO_BUFFER struct buffer ids = {0};
    AUTO_FREE char *packs = path_join(history->cache.directory, "objects/pack");
    char digest[SHA256_HEX_SIZE];
    git_append_list(&ids, "", &history->cache.repository->tags, '\n');
    sha256_hex(buffer_text(&ids), ids.length, digest);
    if (text_equal(digest, history->tags)) {
        return 0;
    }
    history->changed = true;
    text_copy(history->tags, sizeof(history->tags), digest);
    return history_cache_pack(&history->cache, &ids, packs, history->tag_pack, error);
}

/* Deepening a shallow clone changes what the same tips reach, and a release can add names. */
static char *describe_premises(const struct repository *repository)
{
    return xasprintf(CHOCK_VERSION " %zu\n%s", repository_id_digits(repository),
                     buffer_text(&repository->shallow));
}

static int read_contents(struct history *history, struct error *error)
{
    AUTO_FREE char *path = path_join(history->cache.directory, CONTENTS);
    AUTO_FREE char *premises = describe_premises(history->cache.repository);
    AUTO_JSON cJSON *json = NULL;
    if (!cache_inventory_matches(history->cache.directory, INVENTORY_READ_LIMIT) ||
        json_read_file(path, CONTENTS_LIMIT, &json, error) < 0 ||
        !text_equal(json_string_or(json, "premises", ""), premises) ||
        json_need_bytes_list(json, "tips", &history->tips, error) < 0) {
        return -1;
    }
    JSON_FOR (piece, json_get(json, "pieces")) {
        if (history_piece_from_json(&history->cache, piece,
                                    ARRAY_PUSH(history->pieces.items, history->pieces.count),
                                    error) < 0) {
            return -1;
        }
    }
    text_copy(history->tags, sizeof(history->tags), json_string_or(json, "tags", ""));
    text_copy(history->tag_pack, sizeof(history->tag_pack), json_string_or(json, "tag_pack", ""));
    return 0;
}

static int start_afresh(struct history *history, struct error *error)
{
    const char *directory = history->cache.directory;
    pieces_finish(&history->pieces);
    strings_finish(&history->tips);
    history->tags[0] = history->tag_pack[0] = '\0';
    if (tree_remove(directory, error) < 0 ||
        git_directory_create(directory, history->cache.repository, NULL, error) < 0 ||
        git_directory_make_open(directory, "objects/pack", error) < 0) {
        return -1;
    }
    return git_directory_make_open(directory, "lists", error);
}

/* Removes the files, each named "[pack-]NAME.KIND", whose names are not in the sorted `used`. */
static int remove_unused(const struct history *history, const char *place,
                         const struct strings *used, struct error *error)
{
    AUTO_FREE char *directory = path_join(history->cache.directory, place);
    AUTO_STRINGS struct strings files = {0};
    if (directory_list(directory, &files, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < files.count; index++) {
        const char *file = files.items[index];
        const char *start = text_starts_with(file, "pack-") ? file + strlen("pack-") : file;
        AUTO_FREE char *name = xstrndup(start, strcspn(start, "."));
        AUTO_FREE char *path = path_join(directory, file);
        if (!strings_search(used, name) && tree_remove(path, error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int save(struct history *history, struct error *error)
{
    const char *directory = history->cache.directory;
    if (!history->changed) {
        return 0;
    }
    AUTO_JSON cJSON *json = json_object();
    AUTO_FREE char *premises = describe_premises(history->cache.repository);
    AUTO_STRINGS struct strings used = {0};
    cJSON *pieces = json_array();
    json_set_string(json, "premises", premises);
    json_set_bytes_list(json, "tips", &history->tips);
    json_set_string(json, "tags", history->tags);
    json_set_string(json, "tag_pack", history->tag_pack);
    json_set(json, "pieces", pieces);
    strings_add(&used, history->tag_pack);
    for (size_t index = 0; index < history->pieces.count; index++) {
        const struct history_piece *piece = &history->pieces.items[index];
        json_push(pieces, history_piece_to_json(piece));
        strings_add_vector(&used, GIT_ARGUMENTS(piece->name, piece->pack));
    }
    strings_sort(&used);
    AUTO_FREE char *text = json_print(json);
    history->changed = false;
    if (git_directory_write(directory, CONTENTS, text, strlen(text), error) < 0 ||
        remove_unused(history, "lists", &used, error) < 0 ||
        remove_unused(history, "objects/pack", &used, error) < 0) {
        return -1;
    }
    return cache_inventory_write(directory, INVENTORY_READ_LIMIT, error);
}

/* A linked worktree uses the caches of the main one, or of the bare repository. */
static int find_caches(const struct repository *repository, const char *own, char **caches,
                       struct error *error)
{
    const char *common = repository->common_directory;
    if (text_equal(repository->git_directory, common)) {
        *caches = xstrdup(own);
        return 0;
    }
    AUTO_FREE char *root = text_ends_with(common, "/.git") ? path_parent(common) : xstrdup(common);
    AUTO_FREE char *project = NULL;
    if (store_project_directory(root, &project, error) < 0) {
        return -1;
    }
    *caches = path_join(project, path_base(own));
    return 0;
}

static int take_cache(const struct repository *repository, const char *own, struct history *history,
                      struct error *error)
{
    struct history_cache *cache = &history->cache;
    AUTO_FREE char *caches = NULL;
    if (find_caches(repository, own, &caches, error) < 0 ||
        directory_make(caches, 0700, error) < 0) {
        return -1;
    }
    AUTO_FREE char *lock = path_join(caches, "lock");
    AUTO_FREE char *objects = path_join(repository->common_directory, "objects");
    char key[SHA256_HEX_SIZE];
    sha256_hex(objects, strlen(objects), key);
    cache->repository = repository;
    cache->directory = xasprintf("%s/history-2-%.16s", caches, key);
    git_init_private(&cache->git, cache->directory, cache->directory);
    git_borrow_objects(&cache->git, objects);
    git_set_setting(&cache->git, "core.sharedRepository", "0644");
    git_set_setting(&cache->git, "pack.compression", "1");
    git_set_setting(&cache->git, "pack.writeReverseIndex", "false");
    history->lock = file_lock(lock, true, error);
    return history->lock < 0 ? -1 : 0;
}

/* It reads every list and index, which only leaving something out is worth. */
static bool is_fit_for_hiding(const struct history *history, bool hides)
{
    const struct history_pieces *pieces = &history->pieces;
    for (size_t index = 0; index < pieces->count; index++) {
        hides = hides || pieces->items[index].credentials.count > 0;
    }
    for (size_t index = 0; hides && index < pieces->count; index++) {
        if (!history_piece_is_whole(&history->cache, &pieces->items[index])) {
            return false;
        }
    }
    return true;
}

static int update(struct history *history, struct error *error)
{
    return update_commits(history, error) < 0 || update_tags(history, error) < 0
               ? -1
               : save(history, error);
}

static int take_updated(const struct repository *repository, const char *caches,
                        struct history *history, struct error *error)
{
    return take_cache(repository, caches, history, error) < 0 ||
                   (read_contents(history, &(struct error){0}) < 0 &&
                    start_afresh(history, error) < 0)
               ? -1
               : update(history, error);
}

int history_open(const struct repository *repository, const char *caches, bool hides,
                 struct history *history, struct error *error)
{
    if (take_updated(repository, caches, history, error) < 0) {
        return -1;
    }
    if (is_fit_for_hiding(history, hides)) {
        return 0;
    }
    return start_afresh(history, error) < 0 ? -1 : update(history, error);
}

int history_prepare(const struct repository *repository, const char *caches, struct error *error)
{
    AUTO_HISTORY struct history history = HISTORY_INIT;
    return take_updated(repository, caches, &history, error);
}

bool history_has(const struct history *history, const char *id)
{
    for (size_t index = history->pieces.count; index-- > 0;) {
        if (history_piece_has(&history->pieces.items[index], id)) {
            return true;
        }
    }
    return false;
}

static int link_pack(const struct history *history, const char *name, const char *packs,
                     struct error *error)
{
    static const char *const kinds[] = {"pack", "idx"};
    for (size_t index = 0; name[0] != '\0' && index < ARRAY_LENGTH(kinds); index++) {
        AUTO_FREE char *source =
            xasprintf("%s/objects/pack/pack-%s.%s", history->cache.directory, name, kinds[index]);
        AUTO_FREE char *target = path_join(packs, path_base(source));
        if (!file_exists(target) && link(source, target) < 0) {
            return error_errno(error, "cannot link %s", target);
        }
    }
    return 0;
}

int history_give(struct history *history, const struct strings *hidden, const char *packs,
                 struct error *error)
{
    for (size_t index = 0; index < history->pieces.count; index++) {
        struct history_piece *piece = &history->pieces.items[index];
        AUTO_FREE char *before = xstrdup(piece->pack);
        if (history_piece_omit(&history->cache, piece, hidden, error) < 0 ||
            link_pack(history, piece->pack, packs, error) < 0) {
            return -1;
        }
        history->changed |= !text_equal(before, piece->pack);
    }
    return link_pack(history, history->tag_pack, packs, error) < 0 ? -1 : save(history, error);
}

void history_finish(struct history *history)
{
    free(history->cache.directory);
    git_finish(&history->cache.git);
    pieces_finish(&history->pieces);
    strings_finish(&history->tips);
    fd_close(&history->lock);
    *history = (struct history)HISTORY_INIT;
}
