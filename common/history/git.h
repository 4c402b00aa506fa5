/*
 * Running git. Every run has hooks, fsmonitor, replacement objects, optional locks, grafts,
 * maintenance and the network off.
 */
#pragma once

#include "common/base/file.h"

#include <stdint.h>

#define GIT_ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { GIT_ID_SIZE = 65 }; /* SHA-256 in hexadecimal, and a NUL. */

enum { GIT_SUBCOMMAND = 2 }; /* Its place in a whole command line. */

struct git_limits {
    uint64_t seconds;
    uint64_t file_bytes;
    uint64_t memory_bytes;
};

struct git {
    char *directory;
    char *program; /* NULL if git is not installed. */
    struct strings environment;
    struct strings settings; /* Key, value, key, value. */
    struct git_limits limits;
    bool limited; /* Whether they apply. A few small objects can spell a tree of any size. */

    /* If `sandbox` is set, which is borrowed, this runs git there and returns its exit status. */
    void *sandbox;
    int (*run_in_sandbox)(const struct git *git, struct strings *argv, struct strings *environment,
                          const int streams[3], struct error *error);
};

#define AUTO_GIT CLEANUP(git_finish)

/* Its environment starts as `inherited`, or empty if that is NULL. */
void git_init(struct git *git, const char *program, const char *directory,
              const char *const *inherited);

void git_set_variable(struct git *git, const char *name, const char *value);
void git_set_setting(struct git *git, const char *key, const char *value);

/* Lets it read the objects in another directory. */
void git_borrow_objects(struct git *git, const char *objects);

void git_finish(struct git *git);

/* `input` and `output` may be NULL; output is appended. Any status but 0 is an error. */
int git_run(const struct git *git, const char *const *arguments, const struct buffer *input,
            struct buffer *output, struct error *error);

/* As git_run, but returns the exit status. For any but 0, `error` holds what git said. */
int git_try(const struct git *git, const char *const *arguments, const struct buffer *input,
            struct buffer *output, struct error *error);

/* Runs a command that prints one object id. */
int git_run_for_id(const struct git *git, const char *const *arguments, const struct buffer *input,
                   char id[GIT_ID_SIZE], struct error *error);

/* Runs a command and adds the pieces of its output. */
int git_run_for_list(const struct git *git, const char *const *arguments,
                     const struct buffer *input, char separator, struct strings *list,
                     struct error *error);

/* As git_try, with descriptors for standard input, output and error. Any may be -1. */
int git_try_streams(const struct git *git, const char *const *arguments, const struct buffer *input,
                    const int streams[3], struct error *error);

/* Runs a command whose standard output is a new file, for what is too large to hold. */
int git_run_to_file(const struct git *git, const char *const *arguments, const struct buffer *input,
                    const char *path, struct error *error);

/* Runs a command whose standard input is a file. */
int git_run_from_file(const struct git *git, const char *const *arguments, const char *path,
                      struct error *error);

struct git_query {
    const char *const *arguments;
    struct buffer *output;
};

/* Runs commands side by side, on the host. Any status but 0 is an error. */
int git_run_together(const struct git *git, const struct git_query *queries, size_t count,
                     struct error *error);

/* Adds the id of each of `names`, one a line, that git can find. */
int git_find_objects(const struct git *git, const struct buffer *names, struct strings *ids,
                     struct error *error);

/* Drops `removed` from the index, then reads `updated` into it from the working tree. */
int git_update_index(const struct git *git, const struct strings *removed,
                     const struct strings *updated, struct error *error);

/* Appends each string between a prefix and a terminator, as git's --stdin options want. */
void git_append_list(struct buffer *input, const char *prefix, const struct strings *list,
                     char terminator);

/* Appends text in double quotes, as git reads it in settings and lists of paths. */
void git_append_quoted(struct buffer *out, const char *text, size_t length);
