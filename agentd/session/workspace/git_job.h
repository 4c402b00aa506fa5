/* One process of git, on the host or in a sandbox. */
#pragma once

#include "agentd/session/workspace/git.h"

/* Streams are files, so that no command can block on another. */
struct git_job {
    const char *name;
    int streams[3];
    pid_t pid;
    int status;
    enum sandbox_ending ending; /* In a sandbox. */
};

#define AUTO_GIT_JOB CLEANUP(git_job_finish)
#define GIT_JOB_INIT              \
    {                             \
        .streams = { -1, -1, -1 } \
    }

/* Streams that are already set are used, and the rest are made. In a sandbox it runs to its end. */
int git_job_start(struct git_job *job, const struct git *git, const char *const *arguments,
                  const struct buffer *input, struct error *error);

/* Returns the exit status, or -1. For any but 0, `error` holds what git said. */
int git_job_wait(struct git_job *job, struct buffer *output, struct error *error);

void git_job_finish(struct git_job *job);

/* Adds PATH's directories. Any in the project could hold an agent's program, and is left out. */
void git_search_path(struct strings *directories);

/* Where a program is among those, or NULL. */
char *git_find_program(const char *name);

/* The same, for a caller that has the directories. */
char *git_find_among(const struct strings *directories, const char *name);
