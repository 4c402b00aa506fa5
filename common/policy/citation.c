#include "common/policy/citation.h"

#include "common/base/text.h"
#include "common/policy/path_syntax.h"
#include "common/policy/verdict.h"

struct search {
    const char *name;
    const char *path; /* NULL when a number is sought. */
    bool is_directory;
    double value;
    uint64_t whole;
};

static bool any_covers(const struct strings *list, const char *path, bool is_directory)
{
    AUTO_PATH_PATTERNS struct path_patterns *patterns = path_patterns_create(list);
    return path_patterns_match_entry(patterns, path, is_directory) != NULL;
}

static bool covers(const char *written, const char *path, bool is_directory)
{
    AUTO_STRINGS struct strings list = {0};
    path_syntax_expand(written, &list, &(struct error){0});
    return any_covers(&list, path, is_directory);
}

static bool matches(const struct policy_statement *statement, const struct search *search)
{
    if (!text_equal(statement->name, search->name)) {
        return false;
    }
    if (search->path != NULL) {
        AUTO_FREE char *pattern = text_lower(xstrdup(statement->pattern));
        AUTO_FREE char *path = text_lower(xstrdup(search->path));
        return covers(statement->pattern, search->path, search->is_directory) ||
               covers(pattern, path, search->is_directory);
    }
    struct policy_amount share = {.percent = statement->percent};
    return search->value == (share.percent > 0
                                 ? (double)policy_amount_resolve(&share, search->whole)
                                 : statement->value);
}

/* The higher, the harder to change. */
static int firmness(const struct policy_layer *layer)
{
    bool is_organisation = layer->kind == POLICY_LAYER_ORG || layer->kind == POLICY_LAYER_GROUP;
    return is_organisation + policy_layer_kind_caps(layer->kind);
}

static char *cite(const struct policy *policy, const struct search *search)
{
    const struct policy_layer *source = NULL;
    const struct policy_statement *found = NULL;
    for (size_t position = 0; position < policy_layer_count(policy); position++) {
        const struct policy_layer *layer = policy_layer_at(policy, position);
        if (text_equal(search->name, "deny_read") &&
            any_covers(&layer->settings.allow_read, search->path, search->is_directory)) {
            continue;
        }
        for (size_t index = 0; index < layer->statement_count; index++) {
            if ((source == NULL || firmness(layer) > firmness(source)) &&
                matches(&layer->statements[index], search)) {
                source = layer;
                found = &layer->statements[index];
            }
        }
    }
    if (found == NULL) {
        return NULL;
    }
    AUTO_FREE char *pattern =
        found->pattern != NULL ? xasprintf(" \"%s\"", found->pattern) : xstrdup("");
    return xasprintf("The rule is .%s%s (%s:%zu). %s", found->name, pattern, source->name,
                     found->line,
                     policy_verdict_remedy(&(struct policy_verdict){.source = source}));
}

char *policy_cite_setting(const struct policy *policy, const char *name, double in_force,
                          uint64_t whole)
{
    char *text = cite(policy, &(struct search){.name = name, .value = in_force, .whole = whole});
    return text != NULL ? text
                        : xasprintf("The project can change this with .%s in chock.zon.", name);
}

char *policy_cite_path(const struct policy *policy, const char *name, const char *path)
{
    AUTO_FREE char *folded = text_lower(xstrdup(path));
    if (text_equal(name, "deny_write") && covers(POLICY_OWN_FILES, folded, false)) {
        return xstrdup("No session may change a chock.zon, whatever the policy says.");
    }
    struct search search = {.name = name, .path = path};
    char *citation = cite(policy, &search);
    search.is_directory = true;
    return citation != NULL ? citation : cite(policy, &search);
}

bool policy_ceiling_hides(const struct policy *policy, const char *path)
{
    AUTO_HIDDEN_PATHS struct hidden_paths hidden = {0};
    for (size_t index = 0; index < policy_layer_count(policy); index++) {
        const struct policy_layer *layer = policy_layer_at(policy, index);
        if (policy_layer_kind_caps(layer->kind)) {
            hidden_paths_add(&hidden, &layer->settings.deny_read, &layer->settings.allow_read);
        }
    }
    return hidden_paths_match(&hidden, path, true) != NULL;
}

int policy_blame_setting(const struct policy *policy, const char *name, double in_force,
                         struct error *error)
{
    AUTO_FREE char *citation = policy_cite_setting(policy, name, in_force, 0);
    return error_advise(error, "%s", citation);
}
