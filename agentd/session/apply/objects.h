/* Reading many of a repository's objects with one process. */
#pragma once

#include "agentd/session/workspace/git.h"

struct object {
    char id[GIT_ID_SIZE];
    char type[8]; /* "" if there is no such object. */
    struct buffer bytes;
};

/* `{0}` is empty. */
struct objects {
    struct object *items;
    size_t count;
};

#define AUTO_OBJECTS CLEANUP(objects_finish)

/* Adds one for each name, in order. A name is anything of one line that git understands. */
int objects_read(const struct git *git, const struct strings *names, struct objects *objects,
                 struct error *error);

/* The first line of a commit's or a tag's header that has this name, without it; or "". */
NEVER_NULL char *object_header(const struct object *object, const char *name);

/* What follows the header. */
const char *object_message(const struct object *object);

int object_write(const struct git *git, const char *type, const struct buffer *bytes,
                 char id[GIT_ID_SIZE], struct error *error);

/*
 * Runs a command that writes objects, without those that `git` borrows. Git would set the time of
 * any that it found there, and they may be the developer's. `id` is for the output, or NULL.
 */
int objects_run_apart(const struct git *git, const char *const *arguments,
                      const struct buffer *input, char *id, struct error *error);

void objects_finish(struct objects *objects);
