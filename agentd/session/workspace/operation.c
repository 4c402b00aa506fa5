#include "agentd/session/workspace/operation.h"

#include "agentd/session/workspace/git_directory.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/history/commit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { STATE_FILE_LIMIT = 256 << 20, SHORTEST_ID = 4 };

/* The first file that is present names the operation. */
static const struct {
    const char *file;
    const char *name;
} markers[] = {
    {"rebase-apply/applying", "am"},     {"rebase-apply/next", "rebase"},
    {"rebase-merge/onto", "rebase"},     {"MERGE_HEAD", "merge"},
    {"CHERRY_PICK_HEAD", "cherry-pick"}, {"REVERT_HEAD", "revert"},
    {"sequencer/todo", "cherry-pick"},
};

static const char *const state_directories[] = {"rebase-merge", "rebase-apply", "sequencer"};
static const char *const state_refs[] = {"CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"};
static const char *const state_files[] = {"MERGE_HEAD", "MERGE_MSG", "MERGE_MODE"};

/* A copy has no stash and no signing key, and the patch could show a hidden file. */
static const char *const left_out[] = {
    "rebase-merge/autostash", "rebase-merge/gpg_sign_opt", "rebase-merge/patch",
    "rebase-apply/autostash", "rebase-apply/gpg_sign_opt",
};

/* Besides those that end in _HEAD. */
static const char *const naming_commits[] = {
    "onto", "orig-head", "stopped-sha", "amend",           "squash-onto",  "original-commit",
    "head", "todo",      "done",        "git-rebase-todo", "abort-safety",
};

static const char *const steps_without_commit[] = {"#", "exec", "x", "label", "l"};

static struct buffer *add_file(struct operation *operation, const char *name)
{
    struct operation_file *file = ARRAY_PUSH(operation->files, operation->file_count);
    file->name = xstrdup(name);
    return &file->text;
}

static const char *text_of(const struct operation *operation, const char *name)
{
    for (size_t index = 0; index < operation->file_count; index++) {
        if (text_equal(operation->files[index].name, name)) {
            return buffer_text(&operation->files[index].text);
        }
    }
    return NULL;
}

static int read_files(const char *git_directory, const struct strings *names,
                      struct operation *operation, struct error *error)
{
    for (size_t index = 0; index < names->count; index++) {
        const char *name = names->items[index];
        AUTO_FREE char *path = path_join(git_directory, name);
        struct stat status;
        if (!TEXT_IN_ARRAY(name, left_out) && lstat(path, &status) == 0 &&
            S_ISREG(status.st_mode) &&
            file_read(path, STATE_FILE_LIMIT, add_file(operation, name), error) < 0) {
            return -1;
        }
    }
    return 0;
}

static void list_state(const char *git_directory, struct strings *names)
{
    for (size_t index = 0; index < ARRAY_LENGTH(state_files); index++) {
        strings_add(names, state_files[index]);
    }
    for (size_t index = 0; index < ARRAY_LENGTH(state_refs); index++) {
        strings_add(names, state_refs[index]);
    }
    for (size_t index = 0; index < ARRAY_LENGTH(state_directories); index++) {
        AUTO_FREE char *directory = path_join(git_directory, state_directories[index]);
        AUTO_STRINGS struct strings found = {0};
        directory_list(directory, &found, &(struct error){0});
        for (size_t file = 0; file < found.count; file++) {
            strings_addf(names, "%s/%s", state_directories[index], found.items[file]);
        }
    }
}

static int read_table(const struct git *git, struct operation *operation, struct error *error)
{
    AUTO_BUFFER struct buffer names = {0};
    AUTO_STRINGS struct strings answers = {0};
    for (size_t index = 0; index < ARRAY_LENGTH(state_refs); index++) {
        buffer_printf(&names, "%s\n", state_refs[index]);
    }
    if (git_run_for_list(git, GIT_ARGUMENTS("cat-file", "--batch-check=%(objectname)"), &names,
                         '\n', &answers, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < answers.count && index < ARRAY_LENGTH(state_refs); index++) {
        if (object_id_is_valid(answers.items[index])) {
            buffer_printf(add_file(operation, state_refs[index]), "%s\n", answers.items[index]);
        }
    }
    return 0;
}

/* A line is an id, or a step such as "pick ID SUBJECT" or "merge -C ID LABEL". */
static void name_commit(const char *line, struct buffer *names)
{
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, line, strlen(line), ' ');
    for (size_t index = 0; index < words.count && index < 3; index++) {
        const char *word = words.items[index];
        if (TEXT_IN_ARRAY(word, steps_without_commit)) {
            return;
        }
        if (strlen(word) >= SHORTEST_ID && word[strspn(word, "0123456789abcdef")] == '\0') {
            buffer_printf(names, "%s^{commit}\n", word);
            return;
        }
    }
}

static int find_commits(const struct git *git, struct operation *operation, struct error *error)
{
    AUTO_BUFFER struct buffer names = {0};
    AUTO_STRINGS struct strings lines = {0};
    for (size_t index = 0; index < operation->file_count; index++) {
        const struct operation_file *file = &operation->files[index];
        if (text_ends_with(file->name, "_HEAD") ||
            TEXT_IN_ARRAY(path_base(file->name), naming_commits)) {
            strings_split(&lines, buffer_text(&file->text), file->text.length, '\n');
        }
    }
    for (size_t index = 0; index < lines.count; index++) {
        name_commit(lines.items[index], &names);
    }
    if (git_find_objects(git, &names, &operation->commits, error) < 0) {
        return -1;
    }
    strings_sort_unique(&operation->commits);
    return 0;
}

static const char *name_of(const struct operation *operation)
{
    const char *steps = text_of(operation, "sequencer/todo");
    if (steps != NULL && text_starts_with(steps, "revert ")) {
        return "revert";
    }
    for (size_t index = 0; index < ARRAY_LENGTH(markers); index++) {
        if (text_of(operation, markers[index].file) != NULL) {
            return markers[index].name;
        }
    }
    return NULL;
}

/* Git can leave REBASE_HEAD behind a finished rebase, where it names a commit that was replaced. */
static void drop_rebase_head(struct operation *operation)
{
    for (size_t index = 0; index < operation->file_count; index++) {
        struct operation_file *file = &operation->files[index];
        if (text_equal(file->name, "REBASE_HEAD")) {
            free(file->name);
            buffer_finish(&file->text);
            *file = operation->files[--operation->file_count];
        }
    }
}

int operation_read(const struct git *git, const char *git_directory, bool has_reftable,
                   struct operation *operation, struct error *error)
{
    AUTO_STRINGS struct strings names = {0};
    list_state(git_directory, &names);
    if (read_files(git_directory, &names, operation, error) < 0 ||
        (has_reftable && read_table(git, operation, error) < 0)) {
        return -1;
    }
    text_replace(&operation->name, name_of(operation));
    if (operation->name == NULL) {
        operation_finish(operation);
        return 0;
    }
    if (!text_equal(operation->name, "rebase")) {
        drop_rebase_head(operation);
    }
    operation->has_patches = text_of(operation, "rebase-apply/next") != NULL;
    const char *branch = text_of(operation, operation->has_patches ? "rebase-apply/head-name"
                                                                   : "rebase-merge/head-name");
    if (branch != NULL && text_starts_with(branch, "refs/heads/")) {
        operation->branch = xstrndup(branch, strcspn(branch, "\n"));
    }
    /* Aborting `git am` goes back to ORIG_HEAD, which otherwise may name a dropped commit. */
    char before[GIT_ID_SIZE];
    if (text_equal(operation->name, "am") &&
        git_run_for_id(git, GIT_ARGUMENTS("rev-parse", "--verify", "ORIG_HEAD"), NULL, before,
                       &(struct error){0}) == 0) {
        buffer_printf(add_file(operation, "ORIG_HEAD"), "%s\n", before);
    }
    return find_commits(git, operation, error);
}

int operation_write(const struct operation *operation, const char *git_directory,
                    struct error *error)
{
    for (size_t index = 0; index < operation->file_count; index++) {
        const struct operation_file *file = &operation->files[index];
        if (git_directory_make_parents(git_directory, file->name, error) < 0 ||
            git_directory_write(git_directory, file->name, file->text.data, file->text.length,
                                error) < 0) {
            return -1;
        }
    }
    return 0;
}

void operation_finish(struct operation *operation)
{
    for (size_t index = 0; index < operation->file_count; index++) {
        free(operation->files[index].name);
        buffer_finish(&operation->files[index].text);
    }
    free(operation->files);
    free(operation->name);
    strings_finish(&operation->commits);
    free(operation->branch);
    *operation = (struct operation){0};
}
