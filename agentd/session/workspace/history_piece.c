#include "agentd/session/workspace/history_piece.h"

#include "agentd/session/workspace/commit_list.h"
#include "agentd/session/workspace/credential_names.h"
#include "agentd/session/workspace/git_directory.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/crypto/digest.h"

#include <pthread.h>
#include <string.h>

enum { LIST_LIMIT = 1 << 30 };

#define EMPTY_TREE_SHA1 "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
#define EMPTY_TREE_SHA256 "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321"

static int write_list(const struct history_cache *cache, const struct history_piece *piece,
                      const char *kind, const struct buffer *text, struct error *error)
{
    AUTO_FREE char *name = xasprintf("lists/%s.%s", piece->name, kind);
    return git_directory_write(cache->directory, name, text->data, text->length, error);
}

int history_piece_read(const struct history_cache *cache, const struct history_piece *piece,
                       const char *kind, struct buffer *text, struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/lists/%s.%s", cache->directory, piece->name, kind);
    return file_read(path, LIST_LIMIT, text, error);
}

int history_piece_read_commits(const struct history_cache *cache, const struct history_piece *piece,
                               struct strings *commits, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (history_piece_read(cache, piece, "commits", &text, error) < 0) {
        return -1;
    }
    strings_split(commits, buffer_text(&text), text.length, '\n');
    return 0;
}

/* Searching for new deltas would take longer than it saves. */
static int pack_all(const struct history_cache *cache, const struct buffer *ids, const char *packs,
                    char name[GIT_ID_SIZE], struct error *error)
{
    AUTO_FREE char *base = path_join(packs, "pack");
    name[0] = '\0';
    return ids->length == 0 ? 0
                            : git_run_for_id(&cache->git,
                                             GIT_ARGUMENTS("pack-objects", "-q", "--window=1",
                                                           "--delta-base-offset", base),
                                             ids, name, error);
}

int history_cache_pack(const struct history_cache *cache, const struct buffer *ids,
                       const char *packs, char name[GIT_ID_SIZE], struct error *error)
{
    /* A damaged repository can lack objects too, and is still worth copying. */
    if (!cache->repository->partial && pack_all(cache, ids, packs, name, &(struct error){0}) == 0) {
        return 0;
    }
    AUTO_STRINGS struct strings found = {0};
    AUTO_BUFFER struct buffer present = {0};
    if (git_find_objects(&cache->git, ids, &found, error) < 0) {
        return -1;
    }
    git_append_list(&present, "", &found, '\n');
    return pack_all(cache, &present, packs, name, error);
}

static int open_index(const struct history_cache *cache, struct history_piece *piece,
                      struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/objects/pack/pack-%s.idx", cache->directory, piece->pack);
    pack_index_finish(&piece->index);
    return pack_index_open(path, cache->repository->sha256, &piece->index, error);
}

static int take_digest(const struct history_cache *cache, const struct history_piece *piece,
                       char digest[SHA256_HEX_SIZE], struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (history_piece_read(cache, piece, HISTORY_FILES, &text, error) < 0 ||
        history_piece_read(cache, piece, HISTORY_MOVES, &text, error) < 0) {
        return -1;
    }
    sha256_hex(piece->index.bytes, piece->index.length, digest);
    buffer_append_text(&text, digest);
    sha256_hex(text.data, text.length, digest);
    return 0;
}

bool history_piece_is_whole(const struct history_cache *cache, const struct history_piece *piece)
{
    char digest[SHA256_HEX_SIZE];
    return take_digest(cache, piece, digest, &(struct error){0}) == 0 &&
           text_equal(digest, piece->digest);
}

static int pack_piece(const struct history_cache *cache, struct history_piece *piece,
                      const struct buffer *ids, struct error *error)
{
    AUTO_FREE char *packs = path_join(cache->directory, "objects/pack");
    return history_cache_pack(cache, ids, packs, piece->pack, error) < 0 ||
                   open_index(cache, piece, error) < 0
               ? -1
               : take_digest(cache, piece, piece->digest, error);
}

/* An object first appears in a commit that differs there from all its parents, as -c lists. */
static int diff_commits(const struct git *git, const struct buffer *ids, struct buffer *changes,
                        struct error *error)
{
    buffer_truncate(changes, 0);
    return git_run(git,
                   GIT_ARGUMENTS("diff-tree", "--stdin", "-r", "-t", "-c", "--root", "--raw",
                                 "--no-abbrev", "--no-renames", "-z"),
                   ids, changes, error);
}

/* A treeless clone lacks most of its trees. Each is replaced by the empty tree for the while. */
static int diff_without_trees(const struct history_cache *cache, const struct history_piece *piece,
                              const struct buffer *ids, struct buffer *changes, struct error *error)
{
    AUTO_BUFFER struct buffer input = {0};
    AUTO_BUFFER struct buffer refs = {0};
    AUTO_STRINGS struct strings missing = {0};
    buffer_append_text(&input, buffer_text(ids));
    git_append_list(&input, "", &piece->parents, '\n');
    if (git_run_for_list(&cache->git,
                         GIT_ARGUMENTS("rev-list", "--objects", "--no-walk", "--quiet",
                                       "--filter=blob:none", "--missing=print", "--stdin"),
                         &input, '\n', &missing, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < missing.count; index++) {
        buffer_printf(&refs, "%s refs/replace/%s\n",
                      cache->repository->sha256 ? EMPTY_TREE_SHA256 : EMPTY_TREE_SHA1,
                      missing.items[index] + strlen("?"));
    }
    AUTO_GIT struct git git = {0};
    AUTO_FREE char *path = path_join(cache->directory, "packed-refs");
    git_init_replacing(&git, &cache->git);
    static pthread_mutex_t refs_in_use = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&refs_in_use);
    bool failed =
        git_directory_write(cache->directory, "packed-refs", refs.data, refs.length, error) < 0 ||
        diff_commits(&git, ids, changes, error) < 0 || tree_remove(path, error) < 0;
    pthread_mutex_unlock(&refs_in_use);
    return failed ? -1 : 0;
}

static bool is_named_as_credentials(const char *path)
{
    enum credential_name kind = credential_name_in_tree(path);
    return kind == NAME_OF_CREDENTIALS || kind == NAME_OF_KEY;
}

/* What a piece's commits change. */
struct changes {
    struct buffer *objects;
    struct strings *credentials;
    struct strings files; /* "PATH/ID" */
    struct buffer moves;
};

static void changes_finish(struct changes *changes)
{
    strings_finish(&changes->files);
    buffer_finish(&changes->moves);
}

/*
 * A commit's id is followed by its changes. A change has a colon for each parent, each parent's
 * mode and the new one, their ids likewise, a status, and after a NUL its path. Returns the next
 * commit.
 */
static const char *read_commit(const char *commit, size_t digits, struct changes *changes)
{
    const size_t mode_width = strlen("100644 ");
    const size_t earlier_moves = changes->moves.length;
    bool deletes = false;
    const char *change = commit + strlen(commit) + 1;
    while (*change == ':') {
        const char *path = change + strlen(change) + 1;
        size_t parents = strspn(change, ":");
        const char *mode = change + parents + parents * mode_width;
        const char *id = mode + mode_width + parents * (digits + 1);
        if (text_starts_with(mode, "000000")) {
            deletes = true;
            if (!text_starts_with(change + parents, "04") && is_named_as_credentials(path)) {
                strings_add(changes->credentials, path);
            }
        } else if (!text_starts_with(mode, "160000")) {
            buffer_append(changes->objects, id, digits);
            buffer_append_byte(changes->objects, '\n');
            if (!text_starts_with(mode, "04")) {
                strings_addf(&changes->files, "%s/%.*s", path, (int)digits, id);
            }
        }
        if (text_starts_with(change, ":000000 1")) {
            buffer_append(&changes->moves, path, strlen(path) + 1);
            buffer_append(&changes->moves, commit, digits + 1);
        }
        change = path + strlen(path) + 1;
    }
    if (!deletes) {
        buffer_truncate(&changes->moves, earlier_moves);
    }
    return change;
}

static void group_by_path(const struct strings *files, size_t digits, struct buffer *out)
{
    for (size_t index = 0; index < files->count; index++) {
        const char *file = files->items[index];
        size_t length = strlen(file) - digits;
        const char *previous = index > 0 ? files->items[index - 1] : "";
        if (strlen(previous) == length + digits && strncmp(previous, file, length) == 0) {
            buffer_truncate(out, out->length - 1);
        } else {
            buffer_append(out, file, length - 1);
            buffer_append_byte(out, '\0');
        }
        buffer_append(out, file + length, digits + 1);
    }
}

int history_piece_make(const struct history_cache *cache, const struct strings *commits,
                       struct history_piece *piece, struct error *error)
{
    size_t digits = repository_id_digits(cache->repository);
    AUTO_BUFFER struct buffer lines = {0};
    AUTO_BUFFER struct buffer objects = {0};
    AUTO_BUFFER struct buffer diff = {0};
    git_append_list(&lines, "", commits, '\n');
    sha256_hex(lines.data, lines.length, piece->name);
    piece->commit_count = commits->count;
    commit_list_find_edges(commits, &piece->tips, &piece->parents);
    for (size_t index = 0; index < commits->count; index++) {
        buffer_printf(&objects, "%.*s\n", (int)digits, commits->items[index]);
    }
    if (diff_commits(&cache->git, &objects, &diff, &(struct error){0}) < 0 &&
        diff_without_trees(cache, piece, &objects, &diff, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < commits->count; index++) {
        buffer_printf(&objects, "%.*s\n", (int)digits, commits->items[index] + digits + 1);
    }
    CLEANUP(changes_finish)
    struct changes changes = {.objects = &objects, .credentials = &piece->credentials};
    AUTO_BUFFER struct buffer grouped = {0};
    for (const char *commit = buffer_text(&diff); *commit != '\0';) {
        commit = read_commit(commit, digits, &changes);
    }
    strings_sort_unique(&piece->credentials);
    strings_sort_unique(&changes.files);
    group_by_path(&changes.files, digits, &grouped);
    if (write_list(cache, piece, "commits", &lines, error) < 0 ||
        write_list(cache, piece, HISTORY_FILES, &grouped, error) < 0 ||
        write_list(cache, piece, HISTORY_MOVES, &changes.moves, error) < 0) {
        return -1;
    }
    return pack_piece(cache, piece, &objects, error);
}

bool history_piece_has(const struct history_piece *piece, const char *id)
{
    return pack_index_has(&piece->index, id) || strings_search(&piece->omitted, id);
}

/* Git stores an object whole if the base of its delta is not among those that it is given. */
int history_piece_omit(const struct history_cache *cache, struct history_piece *piece,
                       const struct strings *hidden, struct error *error)
{
    AUTO_STRINGS struct strings omitted = {0};
    AUTO_BUFFER struct buffer ids = {0};
    for (size_t index = 0; index < hidden->count; index++) {
        if (history_piece_has(piece, hidden->items[index])) {
            strings_add(&omitted, hidden->items[index]);
        }
    }
    for (size_t index = 0; index < piece->omitted.count; index++) {
        if (!strings_search(hidden, piece->omitted.items[index])) {
            buffer_printf(&ids, "%s\n", piece->omitted.items[index]);
        }
    }
    if (ids.length == 0 && omitted.count == piece->omitted.count) {
        return 0;
    }
    pack_index_list(&piece->index, hidden, &ids);
    strings_finish(&piece->omitted);
    strings_add_vector(&piece->omitted, strings_vector(&omitted));
    return pack_piece(cache, piece, &ids, error);
}

cJSON *history_piece_to_json(const struct history_piece *piece)
{
    cJSON *json = json_object();
    json_set_string(json, "name", piece->name);
    json_set_string(json, "pack", piece->pack);
    json_set_string(json, "digest", piece->digest);
    json_set_integer(json, "commits", (int64_t)piece->commit_count);
    json_set_bytes_list(json, "tips", &piece->tips);
    json_set_bytes_list(json, "parents", &piece->parents);
    json_set_bytes_list(json, "credentials", &piece->credentials);
    json_set_bytes_list(json, "omitted", &piece->omitted);
    return json;
}

int history_piece_from_json(const struct history_cache *cache, const cJSON *json,
                            struct history_piece *piece, struct error *error)
{
    int64_t count = 0;
    if (json_need_integer(json, "commits", &count, error) < 0 ||
        json_need_bytes_list(json, "tips", &piece->tips, error) < 0 ||
        json_need_bytes_list(json, "parents", &piece->parents, error) < 0 ||
        json_need_bytes_list(json, "credentials", &piece->credentials, error) < 0 ||
        json_need_bytes_list(json, "omitted", &piece->omitted, error) < 0) {
        return -1;
    }
    text_copy(piece->name, sizeof(piece->name), json_string_or(json, "name", ""));
    text_copy(piece->pack, sizeof(piece->pack), json_string_or(json, "pack", ""));
    text_copy(piece->digest, sizeof(piece->digest), json_string_or(json, "digest", ""));
    piece->commit_count = (size_t)count;
    return open_index(cache, piece, error);
}

void history_piece_finish(struct history_piece *piece)
{
    strings_finish(&piece->tips);
    strings_finish(&piece->parents);
    strings_finish(&piece->credentials);
    strings_finish(&piece->omitted);
    pack_index_finish(&piece->index);
    *piece = (struct history_piece){0};
}
