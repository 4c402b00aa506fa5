/* The patterns that models write, for the search tools. No I/O. */
#pragma once

#include "common/base/error.h"
#include "common/base/strings.h"

/* Adds the globs that "{a,b}" alternatives stand for. More than 256 is an error. */
int pattern_expand_braces(const char *glob, struct strings *globs, struct error *error);

/* Whether a glob matches a whole path. A name of two stars stands for any number of directories. */
bool pattern_matches_path(const char *glob, const char *path);

/* A regular expression in POSIX's extended form, from one that may use \d, \t and (?: as well. */
NEVER_NULL char *pattern_to_posix(const char *expression);
