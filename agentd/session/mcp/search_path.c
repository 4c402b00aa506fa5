#include "agentd/session/mcp/search_path.h"

#include "common/base/path.h"

#include <stdlib.h>

static bool is_in_project(const char *directory, const char *root)
{
    AUTO_FREE char *real = directory[0] == '/' ? realpath(directory, NULL) : NULL;
    return real == NULL || path_is_within(real, root) || path_is_within(directory, root);
}

char *search_path_guarded(const struct session_confinement *confinement,
                          enum project_directories where)
{
    AUTO_STRINGS struct strings named = {0};
    AUTO_STRINGS struct strings first = {0};
    AUTO_STRINGS struct strings last = {0};
    path_split_list(strings_get_variable(&confinement->environment, "PATH"), &named);
    for (size_t index = 0; index < named.count; index++) {
        const char *directory = named.items[index];
        strings_add(is_in_project(directory, confinement->root) ? &last : &first, directory);
    }
    if (where == PROJECT_LAST) {
        strings_add_vector(&first, strings_vector(&last));
    }
    return strings_join(&first, ":");
}
