#include "agentd/session/agent/search.h"

#include "agentd/session/agent/pattern.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/history/git.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MATCH_WIDTH = 300, DEEPEST = 100 };

static const char ignored_hint[] = "(files that git ignores are searched only by their own path)";

/* Leaves the list empty outside a repository, in an ignored directory, and without git. */
static void ask_git(const char *directory, struct strings *names)
{
    AUTO_GIT struct git git;
    git_init(&git, "git", directory, (const char *const *)environ);
    git_run_for_list(&git, GIT_ARGUMENTS("ls-files", "-zco", "--exclude-standard"), NULL, '\0',
                     names, &(struct error){0});
}

/* Follows no link. `directory` is "" for the current one. */
static void collect(const char *directory, bool try_git, int depth, struct strings *files)
{
    const char *place = directory[0] != '\0' ? directory : ".";
    AUTO_FREE char *repository = path_join(place, ".git");
    AUTO_STRINGS struct strings names = {0};
    if (try_git || file_exists(repository)) {
        ask_git(place, &names);
    }
    if (names.count == 0 || text_equal(names.items[0], "./")) {
        strings_finish(&names);
        directory_list(place, &names, &(struct error){0});
    }
    strings_sort(&names);
    for (size_t index = 0; index < names.count; index++) {
        const char *name = names.items[index];
        AUTO_FREE char *path = path_join(directory, name);
        struct stat status;
        if (text_equal(name, ".git") || (index > 0 && text_equal(name, names.items[index - 1])) ||
            lstat(path, &status) < 0) {
            continue;
        }
        if (!S_ISDIR(status.st_mode)) {
            strings_add(files, path);
        } else if (depth < DEEPEST) {
            collect(path, false, depth + 1, files);
        }
    }
}

static int list_files(const struct builtin *call, const char *directory, struct strings *files,
                      struct error *error)
{
    if (setenv("PATH", call->search_path, true) < 0) {
        return error_errno(error, "cannot set PATH");
    }
    collect(text_equal(directory, ".") ? "" : directory, true, 0, files);
    return 0;
}

static bool any_matches(const struct strings *globs, const char *path)
{
    for (size_t index = 0; index < globs->count; index++) {
        if (pattern_matches_path(globs->items[index], path)) {
            return true;
        }
    }
    return false;
}

/* The directories before the first wildcard, with their slash. */
static char *fixed_prefix(const char *glob)
{
    size_t length = strcspn(glob, "*?[{\\");
    while (length > 0 && glob[length - 1] != '/') {
        length--;
    }
    return xstrndup(glob, length);
}

int search_glob(struct builtin *call, struct error *error)
{
    const char *pattern = json_string(call->arguments, "pattern");
    AUTO_FREE char *prefix = fixed_prefix(pattern);
    AUTO_STRINGS struct strings globs = {0};
    AUTO_STRINGS struct strings files = {0};
    if (pattern_expand_braces(pattern, &globs, error) < 0 ||
        list_files(call, prefix, &files, error) < 0) {
        return -1;
    }
    size_t cut = 0;
    for (size_t index = 0; index < files.count; index++) {
        if (!any_matches(&globs, files.items[index])) {
            continue;
        }
        if (call->output.length < call->limit) {
            buffer_printf(&call->output, "%s\n", files.items[index]);
        } else {
            cut++;
        }
    }
    if (call->output.length == 0) {
        buffer_printf(&call->output, "[no file matches %s]\n", ignored_hint);
    } else if (cut > 0) {
        buffer_printf(&call->output, "[%zu more files cut; narrow the pattern]\n", cut);
    }
    return 0;
}

static int grep_file(struct builtin *call, const regex_t *regex, const char *path,
                     struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (builtin_read_text(path, &text, error) < 0) {
        return -1;
    }
    /* Most files have no match, and one pass over the whole shows that soonest. */
    if (text.length == 0 || regexec(regex, text.data, 0, NULL, 0) != 0) {
        return 0;
    }
    char *end = text.data + text.length;
    size_t number = 1;
    for (char *line = text.data; line < end && call->output.length < call->limit; number++) {
        size_t length = strcspn(line, "\n");
        line[length] = '\0';
        if (regexec(regex, line, 0, NULL, 0) == 0) {
            buffer_printf(&call->output, "%s:%zu:", path, number);
            builtin_append_line(&call->output, line, length, MATCH_WIDTH);
        }
        line += length + 1;
    }
    return 0;
}

static int grep_tree(struct builtin *call, const regex_t *regex, const char *directory,
                     struct error *error)
{
    const char *glob = json_string_or(call->arguments, "glob", "");
    AUTO_FREE char *anywhere = xasprintf("**/%s", glob[0] != '\0' ? glob : "*");
    AUTO_STRINGS struct strings globs = {0};
    AUTO_STRINGS struct strings files = {0};
    if (pattern_expand_braces(anywhere, &globs, error) < 0 ||
        list_files(call, directory, &files, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < files.count && call->output.length < call->limit; index++) {
        struct error not_text = {0};
        if (any_matches(&globs, files.items[index])) {
            grep_file(call, regex, files.items[index], &not_text);
        }
    }
    return 0;
}

int search_grep(struct builtin *call, struct error *error)
{
    const char *path = json_string_or(call->arguments, "path", "");
    AUTO_FREE char *expression = pattern_to_posix(json_string(call->arguments, "pattern"));
    int case_flag = json_is_true(call->arguments, "ignore_case") ? REG_ICASE : 0;
    struct stat status;
    regex_t regex;
    path = path[0] != '\0' ? path : ".";
    if (stat(path, &status) < 0) {
        return error_errno(error, "cannot search %s", path);
    }
    int fault = regcomp(&regex, expression, REG_EXTENDED | REG_NEWLINE | REG_NOSUB | case_flag);
    if (fault != 0) {
        char reason[128];
        regerror(fault, &regex, reason, sizeof(reason));
        return error_set(error, "the pattern is not an extended regular expression: %s", reason);
    }
    int result = S_ISDIR(status.st_mode) ? grep_tree(call, &regex, path, error)
                                         : grep_file(call, &regex, path, error);
    regfree(&regex);
    if (call->output.length == 0) {
        buffer_printf(&call->output, "[no line matches %s]\n", ignored_hint);
    } else if (call->output.length >= call->limit) {
        buffer_append_text(&call->output, "[further matches cut; narrow the search]\n");
    }
    return result;
}
