/* Bundles in git's notes. A note holds one bundle on each line. */
#pragma once

#include "common/history/git_reader.h"

#define NOTES_REF "refs/notes/chock"

/*
 * Shows `visit` each line of every note, with the id of the note. Without the ref there are none.
 */
int notes_each_line(const struct git_reader *reader, object_visitor *visit, void *context,
                    struct error *error);

/* Adds to a commit's note the lines that it lacks. Returns 1 if there were any, 0 if not, or -1. */
int notes_add(const struct git_reader *reader, const char *commit, const struct strings *lines,
              struct error *error);
