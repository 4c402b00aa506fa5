#include "common/policy/suffix.h"

#include "common/base/text.h"

#include <libpsl.h>
#include <string.h>

/* Reserved, or in wide use inside companies. None is in the list. */
static const char *const private_endings[] = {
    "consul", "corp",        "example",   "home",  "internal", "intranet", "invalid", "lan",
    "local",  "localdomain", "localhost", "onion", "private",  "svc",      "test",
};

static const char *last_label(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot != NULL ? dot + 1 : name;
}

bool suffix_is_public(const char *name)
{
    const psl_ctx_t *list = psl_builtin();
    return psl_is_public_suffix2(list, name, PSL_TYPE_ICANN | PSL_TYPE_NO_STAR_RULE) != 0;
}

enum suffix_rank suffix_quick_rank_of(const char *name)
{
    const char *label = last_label(name);
    if (text_equal(label, "com")) {
        return SUFFIX_COM;
    }
    if (text_equal(label, "org") || text_equal(label, "net") || text_equal(label, "io")) {
        return SUFFIX_COMMON;
    }
    return TEXT_IN_ARRAY(label, private_endings) ? SUFFIX_KNOWN : SUFFIX_NONE;
}

enum suffix_rank suffix_rank_of(const char *name)
{
    enum suffix_rank rank = suffix_quick_rank_of(name);
    if (rank != SUFFIX_NONE) {
        return rank;
    }
    const char *label = last_label(name);
    const char *dot = label > name ? memrchr(name, '.', (size_t)(label - 1 - name)) : NULL;
    if (dot != NULL && suffix_is_public(dot + 1)) {
        return SUFFIX_COMMON;
    }
    /* The list has co.za, but not za. */
    return suffix_is_public(label) || suffix_is_public(name) ? SUFFIX_KNOWN : SUFFIX_NONE;
}
