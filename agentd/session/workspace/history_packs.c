#include "agentd/session/workspace/history_packs.h"

#include "agentd/session/workspace/cache_inventory.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/crypto/digest.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/*
 * Layer N is a directory. Its "tips" file lists what it reaches, and it holds what the tips of
 * layer N - 1 do not: "names" lists the paths and "pack" holds the objects, each made on first use.
 */
enum { MAX_LAYERS = 24, LIST_LIMIT = 1 << 30 };

struct history {
    const struct repository *repository;
    char *directory;
    size_t layers;
};

static char *layer_path(const struct history *history, size_t layer, const char *name)
{
    return xasprintf("%s/%zu%s", history->directory, layer, name);
}

static int read_list(const struct history *history, size_t layer, const char *name, char separator,
                     struct strings *list, struct error *error)
{
    AUTO_FREE char *path = layer_path(history, layer, name);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(path, LIST_LIMIT, &text, error) < 0) {
        return -1;
    }
    strings_split(list, buffer_text(&text), text.length, separator);
    return 0;
}

static bool is_still_reached(const struct history *history, const struct strings *tips)
{
    AUTO_BUFFER struct buffer input = {0};
    AUTO_BUFFER struct buffer lost = {0};
    struct error ignored = {0};
    git_append_list(&input, "", tips, '\n');
    git_append_list(&input, "^", &history->repository->tips, '\n');
    return git_run(&history->repository->git, GIT_ARGUMENTS("rev-list", "-n1", "--stdin"), &input,
                   &lost, &ignored) == 0 &&
           lost.length == 0;
}

/* Leaves the top layer reaching exactly what the repository does. */
static int update_layers(struct history *history, struct error *error)
{
    AUTO_FREE char *wanted = strings_join(&history->repository->tips, "\n");
    for (;; history->layers++) {
        AUTO_FREE char *tips = layer_path(history, history->layers, "/tips");
        if (!file_exists(tips)) {
            break;
        }
    }
    bool full = history->layers >= MAX_LAYERS;
    for (; history->layers > 0; history->layers--) {
        AUTO_STRINGS struct strings tips = {0};
        if (read_list(history, history->layers - 1, "/tips", '\n', &tips, error) < 0) {
            return -1;
        }
        AUTO_FREE char *found = strings_join(&tips, "\n");
        if (text_equal(found, wanted)) {
            return 0;
        }
        if ((!full || history->layers == 1) && is_still_reached(history, &tips)) {
            break;
        }
        AUTO_FREE char *marker = layer_path(history, history->layers - 1, "/tips");
        AUTO_FREE char *layer = path_parent(marker);
        if (tree_remove(marker, error) < 0 || tree_remove(layer, error) < 0) {
            return -1;
        }
    }
    AUTO_FREE char *tips = layer_path(history, history->layers++, "/tips");
    AUTO_FREE char *layer = path_parent(tips);
    if (tree_remove(layer, error) < 0 || directory_make(layer, 0700, error) < 0) {
        return -1;
    }
    return file_replace(tips, wanted, strlen(wanted), 0600, error);
}

static int layer_range(const struct history *history, size_t layer, struct buffer *range,
                       struct error *error)
{
    AUTO_STRINGS struct strings tips = {0};
    AUTO_STRINGS struct strings below = {0};
    if (read_list(history, layer, "/tips", '\n', &tips, error) < 0 ||
        (layer > 0 && read_list(history, layer - 1, "/tips", '\n', &below, error) < 0)) {
        return -1;
    }
    git_append_list(range, "", &tips, '\n');
    git_append_list(range, "^", &below, '\n');
    return 0;
}

/*
 * A path first appears in a commit that differs there from all its parents, which is what -c lists.
 */
static int write_names(const struct history *history, size_t layer, const char *path,
                       struct error *error)
{
    const struct git *git = &history->repository->git;
    AUTO_BUFFER struct buffer range = {0};
    AUTO_BUFFER struct buffer commits = {0};
    AUTO_STRINGS struct strings names = {0};
    if (layer_range(history, layer, &range, error) < 0 ||
        git_run(git, GIT_ARGUMENTS("rev-list", "--stdin"), &range, &commits, error) < 0 ||
        git_run_for_list(git,
                         GIT_ARGUMENTS("diff-tree", "--stdin", "-r", "-c", "--root", "--no-renames",
                                       "--ignore-submodules=none", "--no-commit-id", "--name-only",
                                       "-z"),
                         &commits, '\0', &names, error) < 0) {
        return -1;
    }
    strings_sort(&names);
    AUTO_BUFFER struct buffer text = {0};
    for (size_t index = 0; index < names.count; index++) {
        if (index == 0 || !text_equal(names.items[index - 1], names.items[index])) {
            buffer_append(&text, names.items[index], strlen(names.items[index]) + 1);
        }
    }
    return file_replace(path, buffer_text(&text), text.length, 0600, error);
}

static int find_hidden(const struct history *history, const struct project_scan *scan, bool *found,
                       struct error *error)
{
    for (size_t layer = 0; layer < history->layers && !*found; layer++) {
        AUTO_FREE char *path = layer_path(history, layer, "/names");
        AUTO_STRINGS struct strings names = {0};
        if ((!file_exists(path) && write_names(history, layer, path, error) < 0) ||
            read_list(history, layer, "/names", '\0', &names, error) < 0) {
            return -1;
        }
        for (size_t index = 0; index < names.count && !*found; index++) {
            *found = project_scan_hides(scan, history->repository, names.items[index]);
        }
    }
    return 0;
}

/*
 * Git makes its temporary files in the object directory, so that is pointed at ours, and the
 * repository's own is only an alternate. Searching for new deltas would take longer than it saves.
 */
static int pack(const struct repository *repository, const struct buffer *input, bool revisions,
                const char *packs, struct error *error)
{
    AUTO_GIT struct git git = {0};
    AUTO_FREE char *ours = path_parent(packs);
    AUTO_FREE char *theirs = path_join(repository->common_directory, "objects");
    AUTO_FREE char *base = path_join(packs, "pack");
    git_init_real(&git, repository->git.directory);
    git_set_variable(&git, "GIT_OBJECT_DIRECTORY", ours);
    git_borrow_objects(&git, theirs);
    git_set_setting(&git, "core.sharedRepository", "0644");
    git_set_setting(&git, "pack.compression", "1");
    return git_run(&git,
                   GIT_ARGUMENTS("pack-objects", "-q", "--non-empty", "--delta-base-offset",
                                 "--window=1", "--missing=allow-any", base,
                                 revisions ? "--revs" : NULL),
                   input, NULL, error);
}

int history_pack_tree(const struct repository *repository, const char *tree, const char *packs,
                      struct error *error)
{
    AUTO_BUFFER struct buffer input = {0};
    buffer_printf(&input, "%s\n", tree);
    return pack(repository, &input, true, packs, error);
}

int history_pack_objects(const struct repository *repository, const struct buffer *ids,
                         const char *packs, struct error *error)
{
    return ids->length > 0 ? pack(repository, ids, false, packs, error) : 0;
}

static int write_pack(const struct history *history, size_t layer, const char *path,
                      struct error *error)
{
    AUTO_BUFFER struct buffer range = {0};
    AUTO_FREE char *objects = layer_path(history, layer, "/new");
    AUTO_FREE char *packs = path_join(objects, "pack");
    if (layer_range(history, layer, &range, error) < 0 || tree_remove(objects, error) < 0 ||
        directory_make(packs, 0700, error) < 0 ||
        pack(history->repository, &range, true, packs, error) < 0) {
        return -1;
    }
    return rename(packs, path) < 0 ? error_errno(error, "cannot create %s", path)
                                   : tree_remove(objects, error);
}

static int link_packs(const char *path, const char *packs, struct error *error)
{
    AUTO_STRINGS struct strings names = {0};
    if (directory_list(path, &names, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < names.count; index++) {
        AUTO_FREE char *source = path_join(path, names.items[index]);
        AUTO_FREE char *target = path_join(packs, names.items[index]);
        if (!file_exists(target) && link(source, target) < 0) {
            return error_errno(error, "cannot link %s", target);
        }
    }
    return 0;
}

/* Deepening a shallow clone changes what the same tips reach. */
static char *cache_directory(const struct repository *repository, const char *cache)
{
    AUTO_FREE char *identity =
        xasprintf("%s\n%s", repository->git_directory, buffer_text(&repository->shallow));
    char key[SHA256_HEX_SIZE];
    sha256_hex(identity, strlen(identity), key);
    return xasprintf("%s/history-1-%.16s", cache, key);
}

int history_packs_share(const struct project_scan *scan, const struct repository *repository,
                        const char *cache, const char *packs, bool *shared, struct error *error)
{
    *shared = repository->tips.count == 0;
    if (*shared) {
        return 0;
    }
    AUTO_FREE char *directory = cache_directory(repository, cache);
    AUTO_FREE char *lock_path = path_join(cache, "lock");
    struct history history = {.repository = repository, .directory = directory};
    if (directory_make(cache, 0700, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int lock = file_lock(lock_path, true, error);
    bool hidden = false;
    /* A list of names that has lost its end would let a hidden file's history through. */
    if (lock < 0 ||
        (!cache_inventory_matches(directory, LIST_LIMIT) && tree_remove(directory, error) < 0) ||
        update_layers(&history, error) < 0 ||
        (scan != NULL && project_scan_hides_anything(scan) &&
         find_hidden(&history, scan, &hidden, error) < 0)) {
        return -1;
    }
    for (size_t layer = 0; layer < history.layers && !hidden; layer++) {
        AUTO_FREE char *path = layer_path(&history, layer, "/pack");
        if ((!file_exists(path) && write_pack(&history, layer, path, error) < 0) ||
            (packs != NULL && link_packs(path, packs, error) < 0)) {
            return -1;
        }
    }
    *shared = !hidden;
    return cache_inventory_write(directory, LIST_LIMIT, error);
}
