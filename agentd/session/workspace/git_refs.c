#include "agentd/session/workspace/git_refs.h"

#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

void git_refs_add(struct git_refs *refs, const char *name, const char *id, const char *commit,
                  const char *target)
{
    struct git_ref *ref = ARRAY_PUSH(refs->items, refs->count);
    ref->name = xstrdup(name);
    text_copy(ref->id, sizeof(ref->id), id);
    text_copy(ref->commit, sizeof(ref->commit), commit);
    text_replace(&ref->target, target);
}

void git_refs_add_all(struct git_refs *refs, const struct git_refs *more)
{
    for (size_t index = 0; index < more->count; index++) {
        const struct git_ref *ref = &more->items[index];
        git_refs_add(refs, ref->name, ref->id, ref->commit, ref->target);
    }
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct git_ref *)left)->name, ((const struct git_ref *)right)->name);
}

void git_refs_sort(struct git_refs *refs)
{
    if (refs->count > 0) {
        qsort(refs->items, refs->count, sizeof(*refs->items), compare_names);
    }
}

const struct git_ref *git_refs_find(const struct git_refs *refs, const char *name)
{
    struct git_ref key = {.name = (char *)name};
    return refs->count > 0 ? bsearch(&key, refs->items, refs->count, sizeof(key), compare_names)
                           : NULL;
}

void git_refs_format(const struct git_refs *refs, struct buffer *out)
{
    for (size_t index = 0; index < refs->count; index++) {
        const struct git_ref *ref = &refs->items[index];
        buffer_printf(out, "%s %s %s %s\n", ref->name, ref->id, ref->commit,
                      ref->target != NULL ? ref->target : "");
    }
}

void git_refs_parse(const char *text, struct git_refs *refs)
{
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text, strlen(text), '\n');
    for (size_t index = 0; index < lines.count; index++) {
        AUTO_STRINGS struct strings words = {0};
        strings_split(&words, lines.items[index], strlen(lines.items[index]), ' ');
        if (words.count >= 3) {
            git_refs_add(refs, words.items[0], words.items[1], words.items[2],
                         words.count > 3 ? words.items[3] : NULL);
        }
    }
}

void git_refs_pack(const struct git_refs *refs, struct buffer *out)
{
    buffer_append_text(out, "# pack-refs with: peeled fully-peeled sorted \n");
    for (size_t index = 0; index < refs->count; index++) {
        const struct git_ref *ref = &refs->items[index];
        if (ref->target != NULL) {
            continue;
        }
        buffer_printf(out, "%s %s\n", ref->id, ref->name);
        if (!text_equal(ref->id, ref->commit)) {
            buffer_printf(out, "^%s\n", ref->commit);
        }
    }
}

void git_refs_finish(struct git_refs *refs)
{
    for (size_t index = 0; index < refs->count; index++) {
        free(refs->items[index].name);
        free(refs->items[index].target);
    }
    free(refs->items);
    *refs = (struct git_refs){0};
}
