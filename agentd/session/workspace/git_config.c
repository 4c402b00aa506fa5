#include "agentd/session/workspace/git_config.h"

#include "agentd/session/workspace/git.h"
#include "agentd/session/workspace/hook_files.h"
#include "common/base/text.h"

#include <fnmatch.h>
#include <string.h>

static const struct {
    const char *pattern;
    bool is_url;
} carried[] = {
    {"core.autocrlf", false},           {"core.eol", false},       {"core.filemode", false},
    {"core.ignorecase", false},         {"core.quotepath", false}, {"core.sparsecheckout", false},
    {"core.sparsecheckoutcone", false}, {"core.symlinks", false},  {"core.whitespace", false},
    {"init.defaultbranch", false},      {"branch.*.merge", false}, {"branch.*.remote", true},
    {"remote.*.fetch", false},          {"remote.*.url", true},    {"submodule.active", false},
    {"submodule.*.active", false},      {"submodule.*.url", true},
};

char *git_config_public_url(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    if (scheme_end == NULL) {
        /* "helper::anything" is a command line, and can hold anything. */
        return xstrdup(strstr(url, "::") != NULL ? "" : url);
    }
    if (memchr(url, ':', (size_t)(scheme_end - url)) != NULL) {
        return xstrdup("");
    }
    /* A password may hold a slash, so everything up to the last '@' goes. */
    const char *rest = scheme_end + strlen("://");
    const char *at = strrchr(rest, '@');
    const char *host = at != NULL ? at + 1 : rest;
    return xasprintf("%.*s%.*s", (int)(rest - url), url, (int)strcspn(host, "?#"), host);
}

void git_config_append(struct buffer *out, const char *key, const char *value)
{
    const char *first = strchr(key, '.');
    const char *last = strrchr(key, '.');
    buffer_printf(out, "[%.*s", (int)(first - key), key);
    if (first != last) {
        buffer_append_byte(out, ' ');
        git_append_quoted(out, first + 1, (size_t)(last - first - 1));
    }
    buffer_printf(out, "]\n\t%s = ", last + 1);
    git_append_quoted(out, value, strlen(value));
    buffer_append_byte(out, '\n');
}

static void carry(struct buffer *out, const char *setting)
{
    size_t length = strcspn(setting, "\n");
    AUTO_FREE char *key = xstrndup(setting, length);
    const char *value = setting[length] == '\0' ? "true" : setting + length + 1;
    for (size_t index = 0; index < ARRAY_LENGTH(carried); index++) {
        if (fnmatch(carried[index].pattern, key, 0) == 0) {
            AUTO_FREE char *safe =
                carried[index].is_url ? git_config_public_url(value) : xstrdup(value);
            git_config_append(out, key, safe);
        }
    }
}

void git_config_list_hooks(const struct strings *settings, struct strings *sections)
{
    for (size_t index = 0; index < settings->count; index++) {
        const char *setting = settings->items[index];
        const char *event = strstr(setting, ".event\n");
        if (text_starts_with(setting, "hook.") && event != NULL &&
            commit_hook_is_named(event + strlen(".event\n"))) {
            AUTO_FREE char *section = xstrndup(setting, (size_t)(event - setting));
            strings_add_unique(sections, section);
        }
    }
}

/* The host makes commits with plumbing, which runs no commit hook, and other events are left out.
 */
static void carry_hook(struct buffer *out, const struct strings *sections, const char *setting)
{
    AUTO_FREE char *key = xstrndup(setting, strcspn(setting, "\n"));
    const char *value = setting[strlen(key)] == '\0' ? "true" : setting + strlen(key) + 1;
    const char *name = strrchr(key, '.');
    AUTO_FREE char *section = xstrndup(key, name != NULL ? (size_t)(name - key) : 0);
    if (strings_contain(sections, section) &&
        (!text_equal(name, ".event") || value[0] == '\0' || commit_hook_is_named(value))) {
        git_config_append(out, key, value);
    }
}

void git_config_format(const struct strings *settings, struct git_config_options options,
                       struct buffer *out)
{
    /* The index was written for the originals, with which the copies share only size and time. */
    buffer_printf(out,
                  "[core]\n\trepositoryformatversion = %d\n\tbare = false\n"
                  "\tcheckStat = minimal\n\ttrustctime = false\n"
                  "[user]\n\tname = " GIT_AGENT_NAME "\n\temail = " GIT_AGENT_EMAIL "\n"
                  "[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n",
                  options.sha256 ? 1 : 0);
    if (options.sha256) {
        git_config_append(out, "extensions.objectformat", "sha256");
    }
    if (options.lfs) {
        git_config_append(out, "filter.lfs.process", "git-lfs filter-process --skip");
        git_config_append(out, "filter.lfs.required", "true");
    }
    AUTO_STRINGS struct strings hooks = {0};
    git_config_list_hooks(settings, &hooks);
    for (size_t index = 0; index < settings->count; index++) {
        carry(out, settings->items[index]);
        carry_hook(out, &hooks, settings->items[index]);
    }
}
