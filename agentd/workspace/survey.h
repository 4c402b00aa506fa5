/* One look at the real project: what it holds, and what becomes of each entry in the copy. */
#pragma once

#include "agentd/workspace/repository.h"
#include "agentd/workspace/store.h"
#include "common/policy/settings.h"

#include <sys/stat.h>

#define SURVEY_NONE ((size_t)-1)

struct survey_entry {
    char *path;
    struct stat status;
    size_t parent;  /* An index, or SURVEY_NONE at the top. */
    size_t ignored; /* The ignored directory that it is or lies in, or SURVEY_NONE. */
    char *stand_in; /* For a hidden file: the text that is shown in its place, or NULL. */
    bool tracked;
    bool hidden;
    bool has_credentials; /* Which is why it is hidden. */
    bool unreadable;
    bool overlaid; /* Set on an ignored directory whose contents need no copy. */
};

struct survey {
    const char *root;
    struct stat root_status;
    struct timespec started;
    struct survey_entry *entries; /* Each directory is followed at once by all that it holds. */
    size_t count;
    struct repository **repositories; /* The project's own comes first, if it has one. */
    size_t repository_count;
    struct hidden_paths denied;       /* The policy's, with the other paths to the same files. */
    struct path_patterns *allow_read; /* The project's. */
    struct strings checkouts;         /* Linked worktrees of the project that lie inside it. */
    struct strings hidden;            /* The topmost hidden entries. Sorted. */
    struct strings unreadable;        /* Sorted. */
};

#define AUTO_SURVEY CLEANUP(survey_finish)

/* It keeps caches in the store's project, and tries overlays on the store's file system. */
int survey_take(const char *root, const struct policy_settings *settings, const struct store *store,
                struct survey *survey, struct error *error);

/*
 * The steps of survey_take. The first reads the project's own repository, which then never changes.
 */
int survey_begin(const char *root, const struct policy_settings *settings, struct survey *survey,
                 struct error *error);
int survey_complete(struct survey *survey, const struct store *store, struct error *error);

/* The entry at a path, or NULL. */
const struct survey_entry *survey_find(const struct survey *survey, const char *path);

/* The project's own repository, or NULL. */
const struct repository *survey_repository(const struct survey *survey);

/* Whether a path in a repository, present or not, is kept from the session. */
bool survey_hides(const struct survey *survey, const struct repository *repository,
                  const char *path);
bool survey_hides_anything(const struct survey *survey);

/* Whether an entry lies inside an overlaid directory. */
bool survey_is_lower(const struct survey *survey, const struct survey_entry *entry);

/* Whether a hidden entry has a stand-in, in a directory that is shown. */
bool survey_has_stand_in(const struct survey *survey, const struct survey_entry *entry);

/* Whether an entry is copied. The root's chock.zon is not: it is written from the policy. */
bool survey_is_copied(const struct survey *survey, const struct survey_entry *entry);

void survey_finish(struct survey *survey);
