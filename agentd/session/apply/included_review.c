#include "agentd/session/apply/included_review.h"

#include "agentd/session/apply/names.h"
#include "agentd/session/apply/wording.h"
#include "agentd/session/workspace/git_directory.h"
#include "agentd/session/workspace/walk.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LINES = 40, MOST_LOGGED = 100, FILE_LIMIT = 256 << 10, TOTAL_LIMIT = 1 << 20 };

static const char *find_risk(const struct change *change)
{
    const char *reason = name_runs_later(change->path);
    if (reason != NULL || change->after.mode == MODE_ABSENT) {
        return change->after.mode != MODE_ABSENT ? reason : NULL;
    }
    if (change->after.mode == MODE_LINK) {
        return "is a link";
    }
    return change->after.mode == MODE_PROGRAM ? "is executable" : NULL;
}

void included_summarise(const struct work *work, const struct included *included,
                        struct buffer *out)
{
    AUTO_STRINGS struct strings phrases = {0};
    AUTO_STRINGS struct strings risks = {0};
    size_t count = 0;
    leftovers_describe(work->workspace, &included->paths, MOST_LINES, &phrases);
    wording_append_section(out, "Included, as working files and in no commit", &phrases);
    for (size_t index = 0; index < included->changes.count; index++) {
        const char *risk = find_risk(&included->changes.items[index]);
        if (risk != NULL && ++count <= MOST_LINES) {
            AUTO_FREE char *name = text_safe(included->changes.items[index].path);
            strings_addf(&risks, "! %s %s", name, risk);
        }
    }
    if (count > MOST_LINES) {
        strings_addf(&risks, "and %zu more", count - MOST_LINES);
    }
    wording_append_section(out, "Of those, these can act outside the sandbox", &risks);
}

/* Appends what makes git fast-import add the file, if there is one. False if it is too large. */
static bool import_file(struct walk_cursor *top, const char *path, struct buffer *stream)
{
    struct stat status;
    AUTO_BUFFER struct buffer text = {0};
    unsigned mode = MODE_LINK;
    if (!walk_cursor_stat(top, path, &status) ||
        (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))) {
        return true;
    }
    int parent = walk_cursor_parent(top, path);
    char link[PATH_MAX] = "";
    if (readlinkat(parent, path_base(path), link, sizeof(link) - 1) > 0) {
        buffer_append_text(&text, link);
    } else {
        AUTO_CLOSE int fd =
            openat(parent, path_base(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        mode = (status.st_mode & S_IXUSR) != 0 ? MODE_PROGRAM : MODE_FILE;
        if (status.st_size > FILE_LIMIT ||
            fd_read_all(fd, FILE_LIMIT, &text, &(struct error){0}) < 0) {
            return false;
        }
    }
    buffer_printf(stream, "M %o inline ", mode);
    git_append_quoted(stream, path, strlen(path));
    buffer_printf(stream, "\ndata %zu\n", text.length);
    buffer_append(stream, buffer_text(&text), text.length);
    return true;
}

/* Git gets the bytes from us, and never looks at the copy. */
static int make_stream(const struct work *work, const struct included *included,
                       struct buffer *stream, struct strings *unshown, struct error *error)
{
    static const char header[] = "commit refs/%s\ncommitter <> 0 +0000\ndata 0\n";
    AUTO_WALK_CURSOR struct walk_cursor real = WALK_CURSOR_INIT;
    AUTO_WALK_CURSOR struct walk_cursor copy = WALK_CURSOR_INIT;
    AUTO_BUFFER struct buffer after = {0};
    if (walk_cursor_open(&real, work->record->root, error) < 0 ||
        walk_cursor_open(&copy, included->source, error) < 0) {
        return -1;
    }
    buffer_printf(stream, header, "before");
    buffer_printf(&after, header, "after");
    for (size_t index = 0; index < included->paths.count; index++) {
        const char *path = included->paths.items[index];
        size_t length = stream->length;
        if (length + after.length > TOTAL_LIMIT || !import_file(&real, path, stream) ||
            !import_file(&copy, path, &after)) {
            buffer_truncate(stream, length);
            strings_add(unshown, path);
        }
    }
    buffer_append(stream, after.data, after.length);
    return 0;
}

int included_diff(const struct work *work, const struct included *included, struct buffer *out,
                  struct error *error)
{
    if (included->paths.count == 0) {
        return 0;
    }
    AUTO_FREE char *temporary = store_path(workspace_store(work->workspace), STORE_TEMPORARY);
    AUTO_FREE char *directory = path_join(temporary, "included");
    AUTO_GIT struct git git = {0};
    AUTO_BUFFER struct buffer stream = {0};
    AUTO_BUFFER struct buffer patch = {0};
    AUTO_STRINGS struct strings unshown = {0};
    git_init_private(&git, directory, directory);
    if (make_stream(work, included, &stream, &unshown, error) < 0 ||
        directory_make(temporary, 0700, error) < 0 || tree_remove(directory, error) < 0 ||
        git_directory_create(directory, NULL, NULL, error) < 0 ||
        git_run(&git, GIT_ARGUMENTS("fast-import", "--quiet"), &stream, NULL, error) < 0 ||
        git_run(&git, GIT_ARGUMENTS("diff-tree", "-r", "-p", "refs/before", "refs/after"), NULL,
                &patch, error) < 0) {
        return error_wrap(error, "cannot compare the included files");
    }
    text_append_safe(out, buffer_text(&patch), patch.length, TEXT_MANY_LINES);
    if (unshown.count > 0) {
        AUTO_FREE char *names = wording_name_some(&unshown);
        buffer_printf(out, "\nNot shown, for their size: %s\n", names);
    }
    return tree_remove(directory, error);
}

void included_record(const struct edits *edits, cJSON *object)
{
    if (edits == NULL || edits->count == 0) {
        return;
    }
    cJSON *included = json_set(object, "included", json_object());
    json_set_integer(included, "count", (int64_t)edits->count);
    cJSON *paths = json_set(included, "paths", json_array());
    for (size_t index = 0; index < edits->count && index < MOST_LOGGED; index++) {
        json_push_string(paths, edits->items[index].path);
    }
}
