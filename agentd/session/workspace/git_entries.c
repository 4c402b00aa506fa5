#include "agentd/session/workspace/git_entries.h"

#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

/* Each reads "MODE ID STAGE\tPATH" in an index, and "MODE TYPE ID\tPATH" in a tree. */
static int list(const struct git *git, const char *const *arguments, bool is_index,
                struct git_entries *entries, struct error *error)
{
    if (git_run(git, arguments, NULL, &entries->text, error) < 0) {
        return -1;
    }
    for (size_t start = 0; start < entries->text.length;) {
        char *rest = entries->text.data + start;
        start += strlen(rest) + 1;
        const char *mode = strsep(&rest, " ");
        const char *second = strsep(&rest, " ");
        const char *third = strsep(&rest, "\t");
        if (rest == NULL) {
            return error_set(error, "git %s printed an entry without a path", arguments[0]);
        }
        *ARRAY_PUSH(entries->items, entries->count) = (struct git_entry){
            .mode = mode,
            .id = is_index ? second : third,
            .path = rest,
            .is_unmerged = is_index && !text_equal(third, "0"),
        };
    }
    return 0;
}

int git_entries_of_index(const struct git *git, struct git_entries *entries, struct error *error)
{
    return list(git, GIT_ARGUMENTS("ls-files", "-z", "--stage"), true, entries, error);
}

int git_entries_of_commit(const struct git *git, const char *commit, struct git_entries *entries,
                          struct error *error)
{
    return list(git, GIT_ARGUMENTS("ls-tree", "-r", "-t", "-z", commit), false, entries, error);
}

bool git_entry_is_directory(const struct git_entry *entry)
{
    return text_equal(entry->mode, "040000");
}

bool git_entry_is_submodule(const struct git_entry *entry)
{
    return text_equal(entry->mode, "160000");
}

void git_entries_finish(struct git_entries *entries)
{
    buffer_finish(&entries->text);
    free(entries->items);
    *entries = (struct git_entries){0};
}
