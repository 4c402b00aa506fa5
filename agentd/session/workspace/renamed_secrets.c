#include "agentd/session/workspace/renamed_secrets.h"

#include "common/base/path.h"
#include "common/history/commit.h"

#include <string.h>

/* Adds those of `ids` that git has. */
static int keep_present(const struct git *git, const struct strings *ids, struct strings *present,
                        struct error *error)
{
    AUTO_BUFFER struct buffer input = {0};
    AUTO_STRINGS struct strings answers = {0};
    git_append_list(&input, "", ids, '\n');
    if (ids->count > 0 &&
        git_run_for_list(git, GIT_ARGUMENTS("cat-file", "--batch-check=%(objectname)"), &input,
                         '\n', &answers, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < answers.count; index++) {
        if (object_id_is_valid(answers.items[index])) {
            strings_add(present, answers.items[index]);
        }
    }
    strings_sort(present);
    return 0;
}

static int hash_hidden(const struct project_scan *scan, const struct repository *repository,
                       struct strings *ids, struct error *error)
{
    AUTO_BUFFER struct buffer paths = {0};
    size_t count = 0;
    for (size_t index = 0; index < scan->count && count < RENAMED_SECRETS_MAX_FILES; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (entry->hidden && !entry->unreadable && S_ISREG(entry->status.st_mode) &&
            entry->status.st_size > 0 && entry->status.st_size <= RENAMED_SECRETS_MAX_BYTES) {
            AUTO_FREE char *path = path_join(scan->root, entry->path);
            git_append_quoted(&paths, path, strlen(path));
            buffer_append_byte(&paths, '\n');
            count++;
        }
    }
    return count == 0
               ? 0
               : git_run_for_list(&repository->git,
                                  GIT_ARGUMENTS("hash-object", "--no-filters", "--stdin-paths"),
                                  &paths, '\n', ids, error);
}

/* Adds "ID\tPATH" for each listed entry that holds one of `ids`. */
static int find_holders(const struct git *git, const char *const *arguments, size_t id_word,
                        const struct strings *ids, struct strings *holders, struct error *error)
{
    AUTO_STRINGS struct strings entries = {0};
    if (git_run_for_list(git, arguments, NULL, '\0', &entries, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < entries.count; index++) {
        const char *entry = entries.items[index];
        size_t length = strcspn(entry, "\t");
        AUTO_STRINGS struct strings words = {0};
        strings_split(&words, entry, length, ' ');
        if (words.count > id_word && strings_search(ids, words.items[id_word])) {
            strings_addf(holders, "%s%s", words.items[id_word], entry + length);
        }
    }
    return 0;
}

/* A .env that is still a plain copy of .env.example is no reason to withhold anything. */
static void sort_holders(const struct project_scan *scan, const struct repository *repository,
                         const char *id, const struct strings *holders,
                         struct renamed_secrets *renamed)
{
    AUTO_STRINGS struct strings paths = {0};
    for (size_t index = 0; index < holders->count; index++) {
        if (strncmp(holders->items[index], id, strlen(id)) != 0) {
            continue;
        }
        const char *path = holders->items[index] + strlen(id) + 1;
        AUTO_FREE char *whole = path_join(repository->git.directory, path);
        if (file_exists(whole) && !project_scan_hides(scan, repository, path)) {
            return;
        }
        strings_add(&paths, path);
    }
    strings_add(&renamed->ids, id);
    strings_add_vector(&renamed->paths, strings_vector(&paths));
}

int renamed_secrets_find(const struct project_scan *scan, const struct repository *repository,
                         const char *private_directory, struct renamed_secrets *renamed,
                         struct error *error)
{
    const struct git *git = &repository->git;
    AUTO_STRINGS struct strings hashed = {0};
    AUTO_STRINGS struct strings stored = {0};
    AUTO_STRINGS struct strings holders = {0};
    /* Through our own repository: a partial clone would try to fetch whatever it lacks. */
    AUTO_GIT struct git borrower = {0};
    AUTO_FREE char *objects = path_join(repository->common_directory, "objects");
    git_init_private(&borrower, private_directory, repository->git.directory);
    git_borrow_objects(&borrower, objects);
    if (hash_hidden(scan, repository, &hashed, error) < 0 ||
        keep_present(&borrower, &hashed, &stored, error) < 0) {
        return -1;
    }
    if (stored.count == 0) {
        return 0;
    }
    if (find_holders(git, GIT_ARGUMENTS("ls-files", "-z", "--stage"), 1, &stored, &holders, error) <
            0 ||
        (repository->head[0] != '\0' &&
         find_holders(git, GIT_ARGUMENTS("ls-tree", "-r", "-z", repository->head), 2, &stored,
                      &holders, error) < 0)) {
        return -1;
    }
    for (size_t index = 0; index < stored.count; index++) {
        sort_holders(scan, repository, stored.items[index], &holders, renamed);
    }
    strings_sort(&renamed->paths);
    return 0;
}

int renamed_secrets_are_in(const struct renamed_secrets *renamed, const struct git *git,
                           bool *found, struct error *error)
{
    AUTO_STRINGS struct strings present = {0};
    if (keep_present(git, &renamed->ids, &present, error) < 0) {
        return -1;
    }
    *found = present.count > 0;
    return 0;
}

void renamed_secrets_finish(struct renamed_secrets *renamed)
{
    strings_finish(&renamed->ids);
    strings_finish(&renamed->paths);
}
