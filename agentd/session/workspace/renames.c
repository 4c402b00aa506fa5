#include "agentd/session/workspace/renames.h"

#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

#define RAW_FORMAT "--raw", "--no-abbrev", "-z"

/* A partial clone lacks old blobs and trees. What git said before it missed one still counts. */
static int ask(const struct repository *repository, const struct git *git,
               const char *const *arguments, const struct buffer *input, struct strings *words,
               struct error *error)
{
    AUTO_BUFFER struct buffer output = {0};
    int status = git_try(git, arguments, input, &output, error);
    strings_split(words, buffer_text(&output), output.length, '\0');
    return status == 0 || (status > 0 && repository->partial) ? 0 : -1;
}

/* A commit's id is followed by its renames, each a word that opens with a colon and two paths. */
static void parse(const struct strings *words, struct renames *renames)
{
    const char *commit = NULL;
    for (size_t index = 0; index + 2 < words->count; index++) {
        if (words->items[index][0] != ':') {
            commit = words->items[index];
            continue;
        }
        struct rename *rename = ARRAY_PUSH(renames->items, renames->count);
        rename->from = xstrdup(words->items[++index]);
        rename->to = xstrdup(words->items[++index]);
        text_replace(&rename->commit, commit);
    }
}

int renames_add_committed(const struct repository *repository, const struct git *git,
                          const struct strings *commits, struct renames *renames,
                          struct error *error)
{
    AUTO_BUFFER struct buffer input = {0};
    AUTO_STRINGS struct strings words = {0};
    git_append_list(&input, "", commits, '\n');
    if (commits->count > 0 &&
        ask(repository, git,
            GIT_ARGUMENTS("diff-tree", "--stdin", "-r", "-M", "--diff-filter=R", RAW_FORMAT),
            &input, &words, error) < 0) {
        return -1;
    }
    parse(&words, renames);
    return 0;
}

int renames_add_staged(const struct repository *repository, const struct git *git,
                       struct renames *renames, struct error *error)
{
    AUTO_STRINGS struct strings words = {0};
    if (repository->head[0] != '\0' &&
        ask(repository, git,
            GIT_ARGUMENTS("diff-index", "--cached", "-M", "--diff-filter=R", RAW_FORMAT,
                          repository->head, "--"),
            NULL, &words, error) < 0) {
        return -1;
    }
    parse(&words, renames);
    return 0;
}

/* Each change is ":MODE MODE ID ID STATUS" and a path. A merge may bring in the old file again. */
int renames_list_successors(const struct repository *repository, const struct git *git,
                            const struct rename *rename, struct strings *ids, struct error *error)
{
    size_t digits = repository_id_digits(repository);
    size_t start = strlen(":100644 100644 ") + digits + 1;
    AUTO_FREE char *path = xasprintf(":(literal)%s", rename->from);
    AUTO_BUFFER struct buffer range = {0};
    AUTO_STRINGS struct strings words = {0};
    git_append_list(&range, "", &repository->tips, '\n');
    buffer_printf(&range, "^%s\n", rename->commit);
    if (ask(repository, git,
            GIT_ARGUMENTS("log", "--stdin", "--ancestry-path", "--no-merges", "--no-renames",
                          "--format=", RAW_FORMAT, "--", path),
            &range, &words, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < words.count; index += 2) {
        if (strlen(words.items[index]) > start + digits) {
            strings_addf(ids, "%.*s", (int)digits, words.items[index] + start);
        }
    }
    return 0;
}

void renames_finish(struct renames *renames)
{
    for (size_t index = 0; index < renames->count; index++) {
        free(renames->items[index].from);
        free(renames->items[index].to);
        free(renames->items[index].commit);
    }
    free(renames->items);
    *renames = (struct renames){0};
}
