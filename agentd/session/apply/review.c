#include "agentd/session/apply/review.h"

#include "agentd/protocol/commit_message.h"
#include "agentd/session/apply/risks.h"
#include "common/base/text.h"

#include <string.h>

enum { MOST_LINES = 40, SUBJECT_WIDTH = 100, LINE_WIDTH = 300 };

static void append_lines(struct buffer *out, const char *heading, const struct strings *lines,
                         size_t most)
{
    if (lines->count > 0) {
        buffer_printf(out, "%s%s:\n", out->length > 0 ? "\n" : "", heading);
    }
    for (size_t index = 0; index < lines->count && index < most; index++) {
        AUTO_FREE char *safe = text_safe(lines->items[index]);
        AUTO_FREE char *line = commit_message_abridge(safe, LINE_WIDTH);
        buffer_printf(out, "  %s\n", line);
    }
    if (lines->count > most) {
        buffer_printf(out, "  and %zu more\n", lines->count - most);
    }
}

static void append_section(struct buffer *out, const char *heading, const struct strings *lines)
{
    append_lines(out, heading, lines, MOST_LINES);
}

static void append_commits(struct buffer *out, const struct replay *replay)
{
    AUTO_STRINGS struct strings lines = {0};
    for (size_t index = 0; index < replay->count; index++) {
        const char *message = replay->steps[index].message;
        AUTO_FREE char *subject = message != NULL ? commit_message_subject(message, SUBJECT_WIDTH)
                                                  : xstrdup("(changes that were not committed)");
        strings_add(&lines, subject);
    }
    append_section(out, "Commits", &lines);
}

static int append_diffstat(struct buffer *out, const struct work *work, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *most = xasprintf("--stat-count=%d", MOST_LINES);
    if (work_diff(work, work->before, work->after, GIT_ARGUMENTS("-M", "--stat=70", most), &text,
                  error) < 0) {
        return -1;
    }
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, buffer_text(&text), text.length, '\n');
    if (lines.count > 0) {
        buffer_printf(out, "%sFiles:\n", out->length > 0 ? "\n" : "");
    }
    for (size_t index = 0; index < lines.count; index++) {
        AUTO_FREE char *safe = text_safe(lines.items[index]);
        buffer_printf(out, " %s\n", safe);
    }
    return 0;
}

/* The diff does not show what one commit adds and a later one takes away. */
static void append_passing(struct buffer *out, const struct work *work, const struct replay *replay)
{
    AUTO_STRINGS struct strings paths = {0};
    AUTO_STRINGS struct strings undone = {0};
    AUTO_STRINGS struct strings redone = {0};
    for (size_t number = 0; number < replay->count; number++) {
        const struct changes *changes = &replay->steps[number].changes;
        for (size_t index = 0; index < changes->count; index++) {
            strings_add(&paths, changes->items[index].path);
        }
    }
    strings_sort(&paths);
    for (size_t index = 0, times = 0; index < paths.count; index++) {
        const char *path = paths.items[index];
        times = index > 0 && text_equal(paths.items[index - 1], path) ? times + 1 : 1;
        bool in_diff = changes_find(&work->changes, path) != NULL;
        if (times == (in_diff ? 2 : 1)) {
            strings_add(in_diff ? &redone : &undone, path);
        }
    }
    append_section(out, "Changed and changed back, so in the commits but not in the diff", &undone);
    append_section(out, "Changed by several commits, and the diff has only the last version",
                   &redone);
}

int review_summary(const struct work *work, const struct replay *replay, struct buffer *out,
                   struct error *error)
{
    append_commits(out, replay);
    if (append_diffstat(out, work, error) < 0) {
        return -1;
    }
    AUTO_STRINGS struct strings risks = {0};
    if (risks_list(work, &risks, error) < 0) {
        return -1;
    }
    append_lines(out, "Read these with care, since they can act outside the sandbox", &risks,
                 risks.count);
    append_passing(out, work, replay);
    append_section(out, "You had uncommitted changes in these too", &replay->overlap);
    append_section(out, "These only take your changes back, so they are in no commit",
                   &replay->taken_back);
    AUTO_STRINGS struct strings stale = {0};
    for (size_t index = 0; index < work->changes.count; index++) {
        if (strings_search(&work->stale, work->changes.items[index].path)) {
            strings_add(&stale, work->changes.items[index].path);
        }
    }
    append_section(out, "Changed in your project since, so not written", &stale);
    append_section(out, "Cannot come back", &work->left_behind);
    return 0;
}

int review_diff(const struct work *work, size_t limit, struct buffer *out, struct error *error)
{
    AUTO_BUFFER struct buffer patch = {0};
    if (work_diff(work, work->before, work->after, GIT_ARGUMENTS("-p", "-M"), &patch, error) < 0) {
        return -1;
    }
    size_t start = out->length;
    text_append_safe(out, buffer_text(&patch), patch.length < limit ? patch.length : limit,
                     TEXT_MANY_LINES);
    if (patch.length > limit || out->length - start > limit) {
        const char *last = memrchr(out->data + start, '\n', limit);
        buffer_truncate(out, last != NULL ? (size_t)(last - out->data) : start);
        buffer_printf(out,
                      "\n\nThe diff goes on. To read all of it, answer no and run: chock diff %s\n",
                      work->record->session);
    }
    return 0;
}
