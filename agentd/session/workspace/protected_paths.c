#include "agentd/session/workspace/protected_paths.h"

#include "agentd/session/workspace/link_aliases.h"
#include "common/base/path.h"
#include "common/policy/paths.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LINKS = 40 }; /* As many as the kernel follows. */

/* Adds the path that results from following its first link, and so on while inside the project. */
static void follow(const char *root, const char *path, unsigned links_left,
                   struct strings *patterns)
{
    for (const char *end = path; *end != '\0' && links_left > 0;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *link = xasprintf("%s/%.*s", root, (int)(end - path), path);
        char text[PATH_MAX + 1] = "";
        if (readlink(link, text, PATH_MAX) < 0) {
            continue;
        }
        AUTO_FREE char *parent = path_parent(link);
        AUTO_FREE char *joined = xasprintf("%s%s", text, end);
        AUTO_FREE char *target = path_absolute(joined, parent);
        if (path_is_within(target, root) && path_below(target, root)[0] != '\0') {
            strings_add_unique(patterns, path_below(target, root));
            follow(root, path_below(target, root), links_left - 1, patterns);
        }
        return;
    }
}

void protected_paths_list(const struct record *record, const struct manifest *manifest,
                          const struct strings *deny_write, struct strings *patterns)
{
    const char *root = record->root;
    for (size_t index = 0; index < deny_write->count; index++) {
        strings_add(patterns, deny_write->items[index]);
        follow(root, deny_write->items[index], MOST_LINKS, patterns);
    }
    AUTO_STRINGS struct strings links = {0};
    strings_add_vector(&links, strings_vector(&record->overlay_links));
    for (size_t index = 0; index < manifest->count; index++) {
        if (manifest_is_link(&manifest->entries[index])) {
            strings_add(&links, manifest->entries[index].path);
        }
    }
    link_aliases_add(root, &links, patterns);
    AUTO_PATH_PATTERNS struct path_patterns *named = path_patterns_create(patterns);
    for (size_t index = 0; index < links.count; index++) {
        if (path_patterns_match_entry(named, links.items[index], true) != NULL) {
            follow(root, links.items[index], MOST_LINKS, patterns);
        }
    }
}
