#include "agentd/session/apply/ref_names.h"

#include "common/base/text.h"
#include "common/history/commit.h"

#include <string.h>

#define REF_REMOTES "refs/remotes/"

const char *ref_name_short(const char *name)
{
    if (text_starts_with(name, REF_HEADS)) {
        return name + strlen(REF_HEADS);
    }
    return text_starts_with(name, REF_TAGS) ? name + strlen(REF_TAGS) : NULL;
}

/* Git's own rules, and nothing that a shell or a terminal would act on. */
static bool is_plain(const char *name)
{
    static const char *const forbidden[] = {"..", "//", "/.", ".lock/", "./", "/@/"};
    AUTO_FREE char *safe = text_safe(name);
    AUTO_FREE char *framed = xasprintf("/%s/", name);
    for (size_t index = 0; index < ARRAY_LENGTH(forbidden); index++) {
        if (strstr(framed, forbidden[index]) != NULL) {
            return false;
        }
    }
    return text_equal(safe, name) && strlen(name) <= REF_NAME_MAX_BYTES && name[0] != '-' &&
           name[0] != '+' && strpbrk(name, " ~^:?*[\\\"'`$;&|<>{}!") == NULL;
}

static bool is_reserved(const char *folded)
{
    static const char *const tops[] = {"refs/",  "heads/", "tags/",      "remotes/",
                                       "chock/", "notes/", "worktrees/", "main-worktree/"};
    static const char *const names[] = {
        "head",        "fetch_head",       "orig_head",   "merge_head", "rebase_head",
        "revert_head", "cherry_pick_head", "bisect_head", "auto_merge", "stash"};
    for (size_t index = 0; index < ARRAY_LENGTH(tops); index++) {
        if (text_starts_with(folded, tops[index])) {
            return true;
        }
    }
    return TEXT_IN_ARRAY(folded, names) || object_id_is_valid(folded);
}

const char *ref_name_fault(const char *name, const struct strings *taken)
{
    const char *own = ref_name_short(name);
    if (own == NULL || !is_plain(own)) {
        return "is not a plain one";
    }
    AUTO_FREE char *folded = xstrdup(own);
    text_lower(folded);
    if (is_reserved(folded)) {
        return "git gives another meaning";
    }
    /* A ref is a file, so its name can be no other ref's directory. */
    AUTO_FREE char *whole = xasprintf("%s/", name);
    text_lower(whole);
    bool clashes = strings_search(taken, folded) || strings_search(taken, whole);
    for (char *slash = strrchr(whole, '/'); slash != NULL; slash = strrchr(whole, '/')) {
        *slash = '\0';
        clashes = clashes || strings_search(taken, whole);
    }
    AUTO_FREE char *remote = xasprintf(REF_REMOTES "%.*s/", (int)strcspn(folded, "/"), folded);
    return clashes || strings_search(taken, remote) ? "clashes with another ref's" : NULL;
}

void ref_names_take(const char *name, struct strings *taken)
{
    AUTO_FREE char *folded = xstrdup(name);
    text_lower(folded);
    strings_add(taken, folded);
    for (const char *slash = strchr(folded, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        strings_addf(taken, "%.*s", (int)(slash + 1 - folded), folded);
    }
    const char *own = ref_name_short(folded);
    if (own != NULL) {
        strings_add(taken, own);
    }
}
