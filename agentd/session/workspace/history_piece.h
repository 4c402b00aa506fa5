/*
 * One piece of a cached history: a run of commits, and a pack of what each of them adds to its
 * parents. A piece therefore needs only its own ancestors, and holds nothing that its tips do not
 * reach.
 */
#pragma once

#include "agentd/session/workspace/pack_index.h"
#include "agentd/session/workspace/repository.h"
#include "common/base/json.h"

/* A git directory of ours that borrows the repository's objects, and holds the pieces. */
struct history_cache {
    const struct repository *repository;
    char *directory;
    struct git git;
};

struct history_piece {
    char name[GIT_ID_SIZE];   /* Of its lists, in the cache's "lists". */
    char pack[GIT_ID_SIZE];   /* Of its pack, in the cache's "objects/pack". */
    char digest[GIT_ID_SIZE]; /* Of what hiding trusts: its files, its moves and its index. */
    size_t commit_count;
    struct strings tips;        /* Sorted, as the next three are. */
    struct strings parents;     /* In older pieces. */
    struct strings credentials; /* Files that it deletes, and that are named as credentials are. */
    struct strings omitted;     /* Objects that are left out of its pack. */
    struct pack_index index;
};

/* "PATH\0IDS\0" for each file that a piece adds or changes, with the ids run together. */
#define HISTORY_FILES "files"

/* "PATH\0COMMIT\0" for each file that a commit adds while it deletes another. */
#define HISTORY_MOVES "moves"

/* `commits` are as in commit_list.h. Several threads may make pieces at once. */
int history_piece_make(const struct history_cache *cache, const struct strings *commits,
                       struct history_piece *piece, struct error *error);

/* Whether its files are as written. They are not synced, so a power cut can blank them. */
bool history_piece_is_whole(const struct history_cache *cache, const struct history_piece *piece);

/* Whether an object belongs to a piece, left out or not. */
bool history_piece_has(const struct history_piece *piece, const char *id);

/* Packs a piece again, unless it leaves out exactly those of its objects that are `hidden`. */
int history_piece_omit(const struct history_cache *cache, struct history_piece *piece,
                       const struct strings *hidden, struct error *error);

int history_piece_read_commits(const struct history_cache *cache, const struct history_piece *piece,
                               struct strings *commits, struct error *error);

/* Appends one of the lists above. */
int history_piece_read(const struct history_cache *cache, const struct history_piece *piece,
                       const char *kind, struct buffer *text, struct error *error);

/*
 * Packs the objects that `ids` names, one a line, into the directory `packs`. Those that a partial
 * clone lacks are passed over. `name` becomes the pack's, or "" if nothing was left to pack.
 */
int history_cache_pack(const struct history_cache *cache, const struct buffer *ids,
                       const char *packs, char name[GIT_ID_SIZE], struct error *error);

NEVER_NULL cJSON *history_piece_to_json(const struct history_piece *piece);
int history_piece_from_json(const struct history_cache *cache, const cJSON *json,
                            struct history_piece *piece, struct error *error);

void history_piece_finish(struct history_piece *piece);
