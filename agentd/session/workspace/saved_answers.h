/*
 * What git said at an earlier start, for questions that depend only on a repository's index, refs
 * and layout. The answers hold while nothing that git reads for them has a new stamp.
 */
#pragma once

#include "agentd/session/workspace/git.h"

struct saved_answers {
    char *path;
    const struct git_query *queries;
    size_t count;
    struct buffer inputs; /* The questions and the stamps. Empty if those cannot vouch for all. */
};

#define AUTO_SAVED_ANSWERS CLEANUP(saved_answers_finish)

/* Takes the stamps, so call it before git is asked. With no `cache` directory, nothing is saved. */
void saved_answers_init(struct saved_answers *saved, const char *cache, const struct git *git,
                        const struct git_query *queries, size_t count);

/* Fills the queries' outputs. If it returns false, it leaves them empty. */
bool saved_answers_load(const struct saved_answers *saved);

/* Saves the queries' outputs. A failure, or a file that a crash tore, only costs time. */
void saved_answers_store(const struct saved_answers *saved);

void saved_answers_finish(struct saved_answers *saved);
