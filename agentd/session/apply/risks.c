#include "agentd/session/apply/risks.h"

#include "agentd/session/apply/names.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_FOR_A_REASON = 20 };

struct risk {
    char *path;
    const char *reason;
};

struct risks {
    struct risk *items;
    size_t count;
    struct strings reasons; /* Each once. */
};

static void risks_finish(struct risks *risks)
{
    for (size_t index = 0; index < risks->count; index++) {
        free(risks->items[index].path);
    }
    free(risks->items);
    strings_finish(&risks->reasons);
}

static void add_risk(struct risks *risks, const struct diff_view *view, const char *path,
                     const char *reason)
{
    if (reason != NULL) {
        *ARRAY_PUSH(risks->items, risks->count) =
            (struct risk){path_join(view->work->prefix, path), reason};
        strings_add_unique(&risks->reasons, reason);
    }
}

static const char *reason_of_mode(unsigned mode)
{
    switch (mode) {
    case MODE_PROGRAM:
        return "is executable";
    case MODE_LINK:
        return "is a symbolic link";
    case MODE_SUBMODULE:
        return "is a submodule";
    default:
        return NULL;
    }
}

/* Adds the files that a diff with these options lists after `prefix`. */
static int add_listed(struct risks *risks, const struct diff_view *view, const char *const *options,
                      const char *prefix, const char *reason, struct error *error)
{
    AUTO_BUFFER struct buffer listing = {0};
    if (work_diff(view->work, view->before, view->after, options, &listing, error) < 0) {
        return -1;
    }
    const char *text = buffer_text(&listing);
    for (const char *entry = text; entry < text + listing.length; entry += strlen(entry) + 1) {
        if (text_starts_with(entry, prefix)) {
            add_risk(risks, view, entry + strlen(prefix), reason);
        }
    }
    return 0;
}

/* One NUL in a comment, or one line of .gitattributes, takes a program's text out of the diff. */
static int add_unreadable(struct risks *risks, const struct diff_view *view, struct error *error)
{
    if (add_listed(risks, view, GIT_ARGUMENTS("-z", "--numstat", "--diff-filter=d"), "-\t-\t",
                   "is binary, so the diff does not show it", error) < 0) {
        return -1;
    }
    return add_listed(risks, view,
                      GIT_ARGUMENTS("-z", "--name-only", "--diff-filter=d",
                                    "-G^[[:space:]]*oid sha256:[0-9a-f]{64}"),
                      "", "is in git-lfs, so the diff does not show it", error);
}

static void list_reason(const struct risks *risks, const char *reason, struct strings *lines)
{
    AUTO_STRINGS struct strings paths = {0};
    for (size_t index = 0; index < risks->count; index++) {
        if (text_equal(risks->items[index].reason, reason)) {
            strings_add(&paths, risks->items[index].path);
        }
    }
    strings_sort_unique(&paths);
    size_t count = paths.count;
    for (size_t index = 0; index < count && index < MOST_FOR_A_REASON; index++) {
        strings_addf(lines, "! %s %s", paths.items[index], reason);
    }
    if (count > MOST_FOR_A_REASON) {
        strings_addf(lines, "! and %zu more, each of which %s", count - MOST_FOR_A_REASON, reason);
    }
}

int risks_list(const struct views *views, struct strings *lines, struct error *error)
{
    CLEANUP(risks_finish) struct risks risks = {0};
    for (size_t number = 0; number < views->count; number++) {
        const struct diff_view *view = &views->items[number];
        for (size_t index = 0; index < view->changes.count; index++) {
            const struct change *change = &view->changes.items[index];
            const char *reason = name_runs_later(change->path);
            add_risk(&risks, view, change->path,
                     reason != NULL ? reason : reason_of_mode(change->after.mode));
        }
        if (add_unreadable(&risks, view, error) < 0) {
            return -1;
        }
    }
    for (size_t index = 0; index < risks.reasons.count; index++) {
        list_reason(&risks, risks.reasons.items[index], lines);
    }
    return 0;
}
