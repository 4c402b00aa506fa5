#include "agentd/session/workspace/hooks_copy.h"

#include "agentd/session/workspace/credential_names.h"
#include "agentd/session/workspace/git_directory.h"
#include "agentd/session/workspace/private_keys.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <string.h>
#include <unistd.h>

enum { KEY_SEARCH_LIMIT = 1 << 20 };

#define LEADS_OUT "a link leads out of the main worktree"

static bool is_link_to_hidden(const struct project_scan *scan, const struct stat *status)
{
    for (size_t index = 0; status->st_nlink > 1 && index < scan->count; index++) {
        const struct project_scan_entry *entry = &scan->entries[index];
        if (entry->hidden && entry->status.st_dev == status->st_dev &&
            entry->status.st_ino == status->st_ino) {
            return true;
        }
    }
    return false;
}

/* A linked worktree's hooks may lead into the main worktree, where the same names are hidden. */
static bool is_denied(const struct hooks_copy *copy, const char *path)
{
    const struct project_scan *scan = copy->scan;
    const struct repository *repository = copy->repository;
    AUTO_FREE char *main = path_parent(repository->common_directory);
    if (path_is_within(path, scan->root)) {
        return project_scan_hides(scan, &(struct repository){.prefix = (char[]){""}},
                                  path_below(path, scan->root));
    }
    return path_is_within(path, main) &&
           project_scan_hides(scan, repository, path_below(path, main));
}

static bool is_secret(const struct hooks_copy *copy, const struct hook_file *file, const char *path,
                      const struct buffer *text)
{
    enum credential_name kind = credential_name_in_tree(path);
    return (kind != NAME_OF_ANYTHING && kind != NAME_OF_BUILD_OUTPUT) || is_denied(copy, path) ||
           is_link_to_hidden(copy->scan, &file->status) ||
           (text->length <= KEY_SEARCH_LIMIT && private_key_is_in(buffer_text(text), text->length));
}

static int write_file(const char *directory, const char *name, const struct buffer *text,
                      bool is_program, struct error *error)
{
    AUTO_FREE char *path = path_join(directory, name);
    if (git_directory_write(directory, name, text->data, text->length, error) < 0) {
        return -1;
    }
    return is_program && chmod(path, 0755) < 0 ? error_errno(error, "cannot change %s", path) : 0;
}

/* Git would pass over a hook that is missing, and the commit would go unchecked. */
static int write_refusal(const char *directory, const char *name, const char *reason,
                         struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text,
                  "#!/bin/sh\necho 'chock: this hook cannot run in the sandbox: %s' >&2\nexit 1\n",
                  reason);
    return write_file(directory, name, &text, true, error);
}

static int write_link(const struct hooks_copy *copy, const struct hook_file *file,
                      const char *directory, struct error *error)
{
    if (file->target == NULL) {
        return write_refusal(directory, file->name, LEADS_OUT, error);
    }
    if (file->target[0] == '/' && is_denied(copy, file->target)) {
        return write_refusal(directory, file->name, "it is a link to a hidden file", error);
    }
    AUTO_FREE char *path = path_join(directory, file->name);
    AUTO_FREE char *target = file->target[0] == '/'
                                 ? xstrdup(file->target)
                                 : xasprintf("%s/hooks/%zu/%s", copy->objects_inside,
                                             file->target_directory, file->target);
    return symlink(target, path) < 0 ? error_errno(error, "cannot create %s", path) : 0;
}

/* Lefthook's script lets the commit pass when it cannot find its program. */
static void fail_without_tool(struct buffer *script)
{
    static const char complaint[] = "echo \"Can't find lefthook in PATH\"";
    const char *found = strstr(buffer_text(script), complaint);
    if (found != NULL) {
        AUTO_FREE char *rest = xstrdup(found + strlen(complaint));
        buffer_truncate(script, (size_t)(found - script->data));
        buffer_printf(script, "%s; exit 1%s", complaint, rest);
    }
}

static int write_entry(const struct hooks_copy *copy, const struct hook_file *file,
                       const char *directory, struct error *error)
{
    const struct hook_files *hooks = &copy->repository->hooks;
    if (git_directory_make_parents(directory, file->name, error) < 0) {
        return -1;
    }
    if (S_ISLNK(file->status.st_mode)) {
        return write_link(copy, file, directory, error);
    }
    if (!S_ISREG(file->status.st_mode)) {
        return 0;
    }
    AUTO_FREE char *source = path_join(hooks->directories.items[file->directory], file->name);
    AUTO_BUFFER struct buffer text = {0};
    bool is_program = (file->status.st_mode & S_IXUSR) != 0;
    if (file_read(source, HOOK_FILES_MOST_MIB << 20, &text, &(struct error){0}) == 0 &&
        !is_secret(copy, file, source, &text)) {
        fail_without_tool(&text);
        return write_file(directory, file->name, &text, is_program, error);
    }
    return is_program ? write_refusal(directory, file->name, "it is hidden or unreadable", error)
                      : 0;
}

/* Whether git takes its hooks from among the project's files, and the copy lacks one of them. */
static bool lacks_hook_in_project(const struct hooks_copy *copy)
{
    const char *directory = copy->repository->hooks.in_project;
    AUTO_STRINGS struct strings names = {0};
    if (directory != NULL) {
        directory_list(directory, &names, &(struct error){0});
    }
    for (size_t index = 0; index < names.count; index++) {
        AUTO_FREE char *path = path_join(directory, names.items[index]);
        if (commit_hook_is_named(names.items[index]) && is_denied(copy, path)) {
            return true;
        }
    }
    return false;
}

static int write_directory(const struct hooks_copy *copy, size_t number, const char *directory,
                           struct error *error)
{
    const struct hook_files *hooks = &copy->repository->hooks;
    if (hooks->too_large) {
        AUTO_FREE char *reason =
            xasprintf("with its helpers it passes the limit of %d files and %d MiB",
                      HOOK_FILES_MOST_FILES, HOOK_FILES_MOST_MIB);
        return write_refusal(directory, "pre-commit", reason, error);
    }
    if (number == hooks->active && hooks->leads_out) {
        return write_refusal(directory, "pre-commit", LEADS_OUT, error);
    }
    if (number == hooks->active && lacks_hook_in_project(copy)) {
        return write_refusal(directory, "pre-commit", "it is a hidden file", error);
    }
    for (size_t index = 0; index < hooks->count; index++) {
        const struct hook_file *file = &hooks->files[index];
        if (file->directory == number && write_entry(copy, file, directory, error) < 0) {
            return -1;
        }
    }
    return 0;
}

int hooks_copy_write(const struct hooks_copy *copy, struct error *error)
{
    const struct hook_files *hooks = &copy->repository->hooks;
    for (size_t number = 0; (hooks->any || hooks->count > 0) && number < hooks->directories.count;
         number++) {
        AUTO_FREE char *name = xasprintf("hooks/%zu/", number);
        AUTO_FREE char *directory = path_join(copy->objects, name);
        if (git_directory_make_parents(copy->objects, name, error) < 0 ||
            write_directory(copy, number, directory, error) < 0) {
            return -1;
        }
    }
    AUTO_FREE char *usual = path_join(copy->git_directory, "hooks");
    return write_directory(copy, 0, usual, error);
}

char *hooks_copy_path(const struct hooks_copy *copy)
{
    const struct hook_files *hooks = &copy->repository->hooks;
    const char *top = copy->repository->git.directory;
    if (hooks->in_project == NULL || lacks_hook_in_project(copy)) {
        return xasprintf("%s/hooks/%zu", copy->objects_inside, hooks->active);
    }
    /* Relative, so that a worktree which the session adds uses its own. */
    bool is_below = path_is_within(hooks->in_project, top) && !text_equal(hooks->in_project, top);
    return xstrdup(is_below ? path_below(hooks->in_project, top) : hooks->in_project);
}
