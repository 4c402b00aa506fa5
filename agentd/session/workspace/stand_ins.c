#include "agentd/session/workspace/stand_ins.h"

#include "agentd/session/workspace/git_directory.h"
#include "agentd/session/workspace/sparse_checkout.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <string.h>

enum { OBJECT_LIMIT = 4096 };

/* With its NUL git takes it for binary, and so reports a conflict instead of merging two. */
static const char stand_in[] = "This file is hidden from the session.\n";

/* Git checks that a blob exists before it commits, and there it ignores replacements. */
static int store_as(const char *directory, const char *id, const struct buffer *object,
                    struct error *error)
{
    AUTO_FREE char *name = xasprintf("%.2s/%s", id, id + 2);
    return git_directory_make_parents(directory, name, error) < 0
               ? -1
               : git_directory_write(directory, name, object->data, object->length, error);
}

int stand_ins_write(const char *private_directory, const char *objects, const struct strings *ids,
                    struct git_refs *refs, struct error *error)
{
    if (git_directory_make_open(objects, STAND_INS, error) < 0) {
        return -1;
    }
    if (ids->count == 0) {
        return 0;
    }
    AUTO_FREE char *directory = path_join(objects, STAND_INS);
    AUTO_GIT struct git git = {0};
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer object = {0};
    char id[GIT_ID_SIZE];
    git_init_private(&git, private_directory, private_directory);
    git_set_variable(&git, "GIT_OBJECT_DIRECTORY", directory);
    git_set_setting(&git, "core.sharedRepository", "0644");
    buffer_append(&text, stand_in, sizeof(stand_in));
    if (git_run_for_id(&git, GIT_ARGUMENTS("hash-object", "-w", "--stdin"), &text, id, error) < 0) {
        return -1;
    }
    AUTO_FREE char *path = xasprintf("%s/%.2s/%s", directory, id, id + 2);
    if (file_read(path, OBJECT_LIMIT, &object, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < ids->count; index++) {
        AUTO_FREE char *name = xasprintf("refs/replace/%s", ids->items[index]);
        if (text_equal(ids->items[index], id)) {
            continue;
        }
        if (store_as(directory, ids->items[index], &object, error) < 0) {
            return -1;
        }
        git_refs_add(refs, name, id, id, NULL);
    }
    git_refs_sort(refs);
    return 0;
}

/* Git tries every pattern on every file, so a hidden directory gets one for all that it holds. */
static char *topmost_hidden(const struct project_scan *scan, const struct repository *repository,
                            const char *path)
{
    for (const char *end = strchr(path, '/'); end != NULL; end = strchr(end + 1, '/')) {
        AUTO_FREE char *directory = xstrndup(path, (size_t)(end - path));
        AUTO_FREE char *whole = path_join(repository->prefix, directory);
        if (strings_search(&scan->hidden, whole)) {
            return STEAL(directory);
        }
    }
    return xstrdup(path);
}

int stand_ins_exclude(const struct project_scan *scan, const struct repository *repository,
                      const struct strings *paths, const char *git_directory, struct error *error)
{
    if (paths->count == 0) {
        return 0;
    }
    AUTO_STRINGS struct strings tops = {0};
    for (size_t index = 0; index < paths->count; index++) {
        AUTO_FREE char *top = topmost_hidden(scan, repository, paths->items[index]);
        strings_add(&tops, top);
    }
    strings_sort_unique(&tops);
    return sparse_checkout_exclude(git_directory, repository_is_sparse(repository), &tops, error);
}
