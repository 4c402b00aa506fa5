/* Which ignored files a build or an install makes, and so can make again. No I/O. */
#pragma once

#include <stdbool.h>

enum build_kind {
    BUILD_NONE,
    BUILD_OUTPUT,       /* Made from the project's sources. */
    BUILD_DEPENDENCIES, /* Fetched from elsewhere. */
};

/* Whether the directory holds an entry of this name. */
typedef bool build_probe(const void *context, const char *directory, const char *name);

/* What a directory holds, by its name or else by a file in it, such as CACHEDIR.TAG. */
enum build_kind build_kind_of(const char *directory, build_probe *holds, const void *context);

/*
 * Whether only a tool writes there: node_modules, or "build" with a CMakeCache.txt, but neither
 * that name nor that file alone. `holds` may be NULL.
 */
bool build_is_certain(const char *directory, build_probe *holds, const void *context);

/* Whether a file has the name of a compiler's output, such as main.o. */
bool build_names_file(const char *path);
