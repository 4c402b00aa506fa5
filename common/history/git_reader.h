/*
 * Reading a repository that nobody vouches for. Its own directory is asked only what a name means.
 * All else runs in an empty repository that borrows its objects, so that no setting, attribute,
 * graft, replacement or commit graph of its own has a say.
 */
#pragma once

#include "common/history/commit.h"
#include "common/history/git.h"

struct git_reader {
    struct git real;
    struct git empty; /* In a scratch directory. */
    bool is_shallow;
};

/*
 * Opens the repository of the current directory, with the git at `program`, or with NULL the one on
 * PATH. The caller finishes `reader` either way.
 */
int git_reader_open(const char *program, struct git_reader *reader, struct error *error);
void git_reader_finish(struct git_reader *reader);

/* The commit that a name stands for. `error->number` is ENOENT if there is none. */
int git_reader_resolve(const struct git_reader *reader, const char *name, char id[OBJECT_ID_SIZE],
                       struct error *error);

/* Resolves "BASE..HEAD". As in git, a side that is left out is HEAD. */
int git_reader_resolve_range(const struct git_reader *reader, const char *range,
                             char base[OBJECT_ID_SIZE], char head[OBJECT_ID_SIZE],
                             struct error *error);

/* What git printed. It is mapped from a file, since it can be large, and is not NUL-terminated. */
struct git_output {
    const char *data;
    size_t length;
    int status;
};

#define AUTO_GIT_OUTPUT CLEANUP(git_output_finish)

/*
 * Runs git in the empty repository. Any status but 0 is an error, and is left in `output`. `input`
 * may be NULL.
 */
int git_reader_run(const struct git_reader *reader, const char *const *arguments, const char *input,
                   size_t input_length, struct git_output *output, struct error *error);

void git_output_finish(struct git_output *output);

typedef int object_visitor(void *context, const char *id, const char *bytes, size_t length,
                           struct error *error);

/* Shows `visit` each of the named objects that is there and has this type, in order. */
int git_reader_each_object(const struct git_reader *reader, const struct strings *names,
                           const char *type, object_visitor *visit, void *context,
                           struct error *error);
