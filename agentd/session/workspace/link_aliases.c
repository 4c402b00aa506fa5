#include "agentd/session/workspace/link_aliases.h"

#include "common/base/path.h"
#include "common/policy/paths.h"

#include <stdlib.h>
#include <sys/stat.h>

static void add_through(const char *root, const char *link, const struct path_patterns *known,
                        struct strings *patterns)
{
    AUTO_STRINGS struct strings rests = {0};
    path_patterns_below(known, link, &rests);
    AUTO_FREE char *path = path_join(root, link);
    AUTO_FREE char *real = rests.count > 0 ? realpath(path, NULL) : NULL;
    struct stat status;
    if (real == NULL || !path_is_within(real, root) || stat(real, &status) < 0 ||
        !S_ISDIR(status.st_mode)) {
        return;
    }
    const char *target = path_below(real, root);
    AUTO_STRINGS struct strings covered = {0};
    path_patterns_below(known, target, &covered);
    for (size_t index = 0; index < rests.count; index++) {
        AUTO_FREE char *alias = path_join(target, rests.items[index]);
        if (!strings_contain(&covered, rests.items[index])) {
            strings_add_unique(patterns, alias);
        }
    }
}

/* It ends, even with links in a circle: each new pattern is a target and a tail of an old one. */
void link_aliases_add(const char *root, const struct strings *links, struct strings *patterns)
{
    for (size_t count = 0; links->count > 0 && count < patterns->count;) {
        AUTO_PATH_PATTERNS struct path_patterns *known = path_patterns_create(patterns);
        count = patterns->count;
        for (size_t index = 0; index < links->count; index++) {
            add_through(root, links->items[index], known, patterns);
        }
    }
}
