#include "agentd/session/intake/decisions.h"

#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

void decisions_add(struct decisions *decisions, const char *prefix, const char *path,
                   enum decision_kind kind, const char *source)
{
    struct decision *decision = ARRAY_PUSH(decisions->items, decisions->count);
    *decision = (struct decision){.path = path_join(prefix, path), .kind = kind};
    text_replace(&decision->source, source);
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(((const struct decision *)left)->path, ((const struct decision *)right)->path);
}

void decisions_sort(struct decisions *decisions)
{
    if (decisions->count > 0) {
        qsort(decisions->items, decisions->count, sizeof(*decisions->items), compare_paths);
    }
}

const struct decision *decisions_find(const struct decisions *decisions, const char *path)
{
    struct decision key = {.path = (char *)path};
    return decisions->count > 0
               ? bsearch(&key, decisions->items, decisions->count, sizeof(key), compare_paths)
               : NULL;
}

void decisions_finish(struct decisions *decisions)
{
    for (size_t index = 0; index < decisions->count; index++) {
        free(decisions->items[index].path);
        free(decisions->items[index].source);
    }
    free(decisions->items);
    strings_finish(&decisions->conflicts);
    strings_finish(&decisions->merged);
    *decisions = (struct decisions){0};
}
