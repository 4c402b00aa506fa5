/* What is remembered about a copy, so that its work can be read and applied after any crash. */
#pragma once

#include "agentd/session/workspace/git.h"
#include "common/policy/settings.h"

enum policy_match { POLICY_MATCH_UNKNOWN, POLICY_MATCH_NO, POLICY_MATCH_YES };

/* How the copy's repository began. All of it is empty in a project without git. */
struct record_start {
    char head[GIT_ID_SIZE];     /* The real HEAD; "" before the first commit. */
    char base[GIT_ID_SIZE];     /* The copy's HEAD: the same, unless it has no history. */
    char staged[GIT_ID_SIZE];   /* The tree in its index; "" in the middle of a merge. */
    char snapshot[GIT_ID_SIZE]; /* The tree in its working files. */
    bool history;
    enum policy_match policy;
};

enum { RECORD_MOST_SESSIONS = 32 };

struct record {
    char *session;
    char *origin;            /* The session that made the copy, which resumed sessions take over. */
    char *name;              /* Of a named workspace, or NULL. */
    struct strings sessions; /* The latest of those that ran in the copy before, oldest first. */
    int64_t session_count;   /* Of all those. */
    char *root;
    int64_t created_ms; /* When `session` made the copy or took it over. */
    int64_t bytes;      /* About how much of the disk a whole copy takes; 0 if that is unknown. */
    char *fingerprint;  /* Of everything that the copy was made from. */
    bool git;
    bool clean;
    bool read_only;
    char *branch; /* "refs/heads/NAME", or NULL. */
    struct record_start start;
    struct hidden_paths denied;   /* The patterns of its latest session, */
    struct strings allowed;       /* and that session's allow_read. */
    struct strings withheld;      /* Hidden and unreadable paths. Sorted. */
    struct strings nested;        /* Submodules and other repositories within. Sorted. */
    struct strings overlays;      /* Ignored directories too large to copy. */
    struct strings overlay_links; /* Symbolic links that the manifest may not list. */
};

#define AUTO_RECORD CLEANUP(record_finish)

NEVER_NULL cJSON *record_to_json(const struct record *record);
int record_from_json(const cJSON *json, struct record *record, struct error *error);

/* `error->number` is ENOENT if the file is absent. */
int record_read(const char *path, struct record *record, struct error *error);

/* A pattern by which `settings` may hide what a session in the copy could read, or NULL. */
const char *record_find_newly_hidden(const struct record *record,
                                     const struct policy_settings *settings);

/* Remembers what a session under `settings` can read. They must hide nothing new. */
void record_note_readable(struct record *record, const struct policy_settings *settings);

/* Adds the present session to the earlier ones, unless it is `session`. */
void record_hand_to(struct record *record, const char *session);

/* Gives a new baseline's record the name and the sessions of the copy that it will describe. */
void record_take_identity(struct record *record, const struct record *model);

void record_finish(struct record *record);
