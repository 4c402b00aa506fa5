/*
 * A session's git work as it would land: for each repository, new commits and the refs that move.
 *
 *     moves_find     which refs the session changed, and the graph of commits under them
 *     authors_match  which of those commits are known ones, picked or reworded
 *     separation     takes the developer's uncommitted work out
 *     moves_settle   what each ref holds now in the real repository
 *     transplant     puts the commits on top of that
 */
#pragma once

#include "agentd/session/apply/graph.h"
#include "common/policy/policy.h"

struct guard;

struct ref_move {
    char *name; /* In full, or "HEAD". NULL for commits that are on no branch. */
    struct node *tip;
    bool is_checked_out;         /* The session ended on it. */
    char copy[GIT_ID_SIZE];      /* What it holds in the copy. */
    char commit[GIT_ID_SIZE];    /* The tip's id there: the same, peeled, or the working files. */
    char *annotation;            /* The message of an annotated tag, or NULL. */
    char from_tree[GIT_ID_SIZE]; /* What the session's change to it is measured from. */
    char own_tree[GIT_ID_SIZE];  /* And to. */

    char before[GIT_ID_SIZE];        /* What it holds in the real repository; "" if it is new. */
    char before_commit[GIT_ID_SIZE]; /* The same, peeled. */
    char before_tree[GIT_ID_SIZE];
    char after[GIT_ID_SIZE]; /* Set when the commits are signed. */
    bool rewrites;           /* It leaves commits behind, or moves a tag. */
    bool is_grafted;         /* The developer has moved it, and the work goes on top. */
    bool concludes;          /* It ends the merge or rebase that the developer had under way. */
};

struct replay {
    struct work *work;
    struct graph graph;
    struct ref_move *moves;
    size_t move_count;
    struct git_refs real_refs; /* With "HEAD", if that is detached. */
    char *real_branch;         /* The one that is checked out, or NULL. */

    struct changes dirty;      /* What the developer had not committed. */
    struct changes staged;     /* What of that was in their index. */
    struct strings overlap;    /* Paths that both the developer and the session changed. */
    struct strings taken_back; /* Where the session only undid the developer's change. */
    struct strings followed;   /* "OLD => NEW" for each rename of theirs that the work follows. */
    char *obstacle;            /* Why no branch can take the work, as a phrase; or NULL. */

    /* These are only in the project's own. */
    struct replay *nested; /* Each comes before any repository that holds it. */
    size_t nested_count;
    char *message; /* For what was not committed; NULL for the usual one. The caller may set it. */
};

#define AUTO_REPLAY CLEANUP(replay_finish)

/* For a project with git. `policy` may be NULL. It may add to the work's `left_behind`. */
int replay_work(struct work *work, const struct policy *policy, struct replay *replay,
                struct error *error);

/* Goes from NULL through the nested repositories to the project's own, and then gives NULL. */
struct replay *replay_next(const struct replay *top, const struct replay *part);

#define REPLAY_FOR(part, top)                                             \
    for (struct replay * (part) = replay_next(top, NULL); (part) != NULL; \
         (part) = replay_next(top, part))

/* Over all the repositories. */
size_t replay_count_moves(const struct replay *replay);
void replay_list_shared(const struct replay *replay, struct strings *overlap,
                        struct strings *taken_back);
const char *replay_obstacle(const struct replay *replay);

/* The move that refs/chock/SESSION follows: where the session ended, or else the first. Or NULL. */
struct ref_move *replay_main_move(const struct replay *replay);

/* A move's name for a person, such as "main" or "the tag v1 in library". Safe on a terminal. */
NEVER_NULL char *replay_name_move(const struct replay *replay, const struct ref_move *move);

/* Keeps the first. */
void replay_obstruct(struct replay *replay, const char *format, ...) PRINTF_LIKE(2, 3);

void replay_finish(struct replay *replay);
