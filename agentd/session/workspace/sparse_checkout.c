#include "agentd/session/workspace/sparse_checkout.h"

#include "agentd/session/workspace/git_directory.h"
#include "common/base/path.h"

#include <string.h>

#define PATTERNS "info/sparse-checkout"
#define IGNORED "info/exclude"

enum { PATTERNS_LIMIT = 128 << 20 };

void sparse_checkout_append_pattern(struct buffer *patterns, const char *path)
{
    buffer_append_byte(patterns, '/');
    for (; *path != '\0'; path++) {
        if (strchr("\\*?[ ", *path) != NULL) {
            buffer_append_byte(patterns, '\\');
        }
        /* No pattern can spell the end of a line. */
        buffer_append(patterns, *path == '\n' || *path == '\r' ? "?" : path, 1);
    }
    buffer_append_byte(patterns, '\n');
}

int sparse_checkout_exclude(const char *git_directory, bool is_sparse, const struct strings *paths,
                            struct error *error)
{
    AUTO_FREE char *file = path_join(git_directory, PATTERNS);
    AUTO_BUFFER struct buffer patterns = {0};
    if (is_sparse && file_read(file, PATTERNS_LIMIT, &patterns, error) < 0) {
        return -1;
    }
    buffer_append_text(&patterns, is_sparse ? "\n" : "/*\n");
    for (size_t index = 0; index < paths->count; index++) {
        buffer_append_byte(&patterns, '!');
        sparse_checkout_append_pattern(&patterns, paths->items[index]);
    }
    if (git_directory_write(git_directory, PATTERNS, patterns.data, patterns.length, error) < 0) {
        return -1;
    }
    return git_directory_configure(
        git_directory,
        GIT_ARGUMENTS("core.sparsecheckout", "true", "core.sparsecheckoutcone", "false"), error);
}

int sparse_checkout_ignore(const char *git_directory, const struct strings *paths,
                           struct error *error)
{
    AUTO_FREE char *file = path_join(git_directory, IGNORED);
    AUTO_BUFFER struct buffer patterns = {0};
    if (file_exists(file) && file_read(file, PATTERNS_LIMIT, &patterns, error) < 0) {
        return -1;
    }
    buffer_append_byte(&patterns, '\n');
    for (size_t index = 0; index < paths->count; index++) {
        sparse_checkout_append_pattern(&patterns, paths->items[index]);
    }
    return git_directory_write(git_directory, IGNORED, patterns.data, patterns.length, error);
}
