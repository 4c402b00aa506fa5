/*
 * How people write the paths of deny_read, allow_read and deny_write: as in .gitignore, with
 * braces, except that a bare name stays in the root. This turns them into the patterns of paths.h.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/strings.h"

/* The most patterns that one written path, or one whole list, may stand for. */
enum { PATH_SYNTAX_MOST_CHOICES = 256, PATH_SYNTAX_MOST_PATTERNS = 4096 };

/* Adds a pattern for each choice of its braces. After a failure some may have been added. */
int path_syntax_expand(const char *written, struct strings *patterns, struct error *error);

/* Why a path that loads cannot mean what its author did; NULL if it can. */
const char *path_syntax_mistake(const char *written);
