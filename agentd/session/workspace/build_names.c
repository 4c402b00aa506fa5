#include "agentd/session/workspace/build_names.h"

#include "common/base/path.h"
#include "common/base/text.h"

#include <string.h>

/* Lists have a space on each side of each word. One that starts with a star is an ending. */
static const char dependency_directories[] =
    " node_modules bower_components .pnpm-store .venv venv site-packages __pypackages__ .tox .nox "
    ".eggs vendor Pods .terraform .cache ";

static const char output_directories[] =
    " build builddir _build .build target dist bin obj CMakeFiles .deps .libs autom4te.cache "
    "cmake-build-debug cmake-build-release __pycache__ *.egg-info .pytest_cache .mypy_cache "
    ".ruff_cache .hypothesis htmlcov coverage .nyc_output .next .nuxt .output .svelte-kit .astro "
    ".angular .turbo .parcel-cache .vite .gradle .dart_tool .zig-cache zig-cache zig-out "
    ".stack-work dist-newstyle DerivedData *.dSYM ";

/* Those of the above that people also give to directories of their own. */
static const char everyday_names[] = " build builddir target dist bin obj coverage vendor venv ";

static const char output_files[] =
    " *.o *.lo *.a *.la *.so *.d *.gch *.gcda *.gcno *.pyc *.class *.tsbuildinfo .eslintcache "
    ".coverage ";

/* A virtual environment can have a CACHEDIR.TAG too, so its own mark comes first. */
static const struct {
    const char *name;
    enum build_kind kind;
} marks[] = {
    {"pyvenv.cfg", BUILD_DEPENDENCIES}, {"conda-meta", BUILD_DEPENDENCIES},
    {"CACHEDIR.TAG", BUILD_OUTPUT},     {"CMakeCache.txt", BUILD_OUTPUT},
    {"build.ninja", BUILD_OUTPUT},      {"config.status", BUILD_OUTPUT},
};

static bool has_word(const char *list, char opening, const char *word)
{
    size_t length = strlen(word);
    for (const char *found = list; length > 0 && (found = strstr(found, word)) != NULL; found++) {
        if (found > list && found[-1] == opening && found[length] == ' ') {
            return strpbrk(word, " *") == NULL;
        }
    }
    return false;
}

static bool is_listed(const char *list, const char *path)
{
    const char *name = path_base(path);
    const char *ending = strrchr(name, '.');
    return has_word(list, ' ', name) || (ending != NULL && has_word(list, '*', ending));
}

enum build_kind build_kind_of(const char *directory, build_probe *holds, const void *context)
{
    if (is_listed(dependency_directories, directory)) {
        return BUILD_DEPENDENCIES;
    }
    if (is_listed(output_directories, directory)) {
        return BUILD_OUTPUT;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(marks); index++) {
        if (holds(context, directory, marks[index].name)) {
            return marks[index].kind;
        }
    }
    return BUILD_NONE;
}

bool build_is_certain(const char *directory, build_probe *holds, const void *context)
{
    bool is_everyday = is_listed(everyday_names, directory);
    for (size_t index = 0; holds != NULL && index < ARRAY_LENGTH(marks); index++) {
        if ((is_everyday || marks[index].kind == BUILD_DEPENDENCIES) &&
            holds(context, directory, marks[index].name)) {
            return true;
        }
    }
    return !is_everyday && (is_listed(dependency_directories, directory) ||
                            is_listed(output_directories, directory));
}

bool build_names_file(const char *path)
{
    return is_listed(output_files, path);
}
