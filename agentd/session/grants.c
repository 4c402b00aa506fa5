#include "agentd/session/grants.h"

#include "agentd/workspace/package_settings.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Each list has spaces between its paths. A relative one is under the home directory. */
static const char credential_places[] =
    ".ssh .gnupg .pki .password-store .netrc .git-credentials .gitconfig .pgpass .my.cnf "
    ".aws .azure .oci .kube .docker .terraform.d .terraformrc .vault-token .pulumi "
    ".npmrc .yarnrc .yarnrc.yml .pypirc .pip/pip.conf .condarc .gem/credentials .bundle/config "
    ".cargo/credentials .cargo/credentials.toml .cargo/config .cargo/config.toml "
    ".m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties .composer/auth.json "
    ".config/gcloud .config/gh .config/glab-cli .config/git .config/hub .config/op .config/pip "
    ".config/containers .config/rclone .config/sops .config/go/env .config/github-copilot "
    ".config/google-chrome .config/chromium .config/BraveSoftware .mozilla .thunderbird "
    ".local/share/keyrings .local/share/kwalletd .cache/huggingface/token "
    ".claude/.credentials.json .claude.json .codex/auth.json .bash_history .zsh_history "
    "/etc/ssh /etc/ssl/private /etc/pki/tls/private /etc/chock /etc/shadow /etc/gshadow "
    "/run /proc /sys/firmware /sys/fs /dev";

static const char wide_places[] = ". .config .local/share .local/state .cache /etc /var/lib /tmp";

/* Adds the path both as it is named and as its links resolve. */
static void add_place(struct strings *places, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    strings_add(places, path);
    if (real != NULL && !text_equal(real, path)) {
        strings_add(places, real);
    }
}

/* Adds a name under the home directory again, where an XDG variable may have moved it. */
static void add_moved_place(struct strings *places, const char *name)
{
    static const char *const usual[] = {[PATH_CONFIG] = ".config",
                                        [PATH_DATA] = ".local/share",
                                        [PATH_STATE] = ".local/state",
                                        [PATH_CACHE] = ".cache"};
    for (enum path_kind kind = PATH_CONFIG; kind <= PATH_CACHE; kind++) {
        struct error no_home = {0};
        AUTO_FREE char *moved = NULL;
        if (path_is_within(name, usual[kind]) &&
            path_xdg(kind, path_below(name, usual[kind]), &moved, &no_home) == 0 &&
            !strings_contain(places, moved)) {
            add_place(places, moved);
        }
    }
}

static void add_places(struct strings *places, const char *names, const char *home)
{
    AUTO_STRINGS struct strings list = {0};
    strings_split(&list, names, strlen(names), ' ');
    for (size_t index = 0; index < list.count; index++) {
        AUTO_FREE char *path = path_absolute(list.items[index], home);
        add_place(places, path);
        add_moved_place(places, list.items[index]);
    }
}

void grants_init(struct grants *grants, struct sandbox_plan *plan, const char *home,
                 const char *root, const struct strings *own_directories)
{
    *grants = (struct grants){.plan = plan, .home = home, .root = root};
    add_places(&grants->secrets, credential_places, home);
    add_places(&grants->too_wide, wide_places, home);
    /* With HOME set to another directory, PATH can still lead into the account's own. */
    AUTO_FREE char *account = path_account_home();
    if (account != NULL && !text_equal(account, home)) {
        add_places(&grants->secrets, credential_places, account);
        add_places(&grants->too_wide, wide_places, account);
    }
    for (size_t index = 0; index < own_directories->count; index++) {
        grants_keep_secret(grants, own_directories->items[index]);
    }
    /* With an agent as host, its list is for its own environment and not necessarily ours. */
    for (enum path_kind kind = PATH_CONFIG; kind <= PATH_CACHE; kind++) {
        struct error no_home = {0};
        AUTO_FREE char *ours = NULL;
        if (path_xdg(kind, "chock", &ours, &no_home) == 0) {
            grants_keep_secret(grants, ours);
        }
    }
}

void grants_keep_secret(struct grants *grants, const char *path)
{
    if (path != NULL) {
        add_place(&grants->secrets, path);
    }
}

const char *grants_objection(const struct grants *grants, const char *real)
{
    if (path_is_within(grants->home, real)) {
        return "it holds the whole home directory";
    }
    for (size_t index = 0; index < grants->secrets.count; index++) {
        if (path_is_within(real, grants->secrets.items[index])) {
            return "it is a place for credentials, or for chock's own files";
        }
    }
    for (size_t index = 0; index < grants->too_wide.count; index++) {
        if (path_is_within(grants->too_wide.items[index], real)) {
            return "programs keep credentials in it; name the directory in it that you need";
        }
    }
    return NULL;
}

bool grants_show(const struct grants *grants, const char *path)
{
    for (size_t index = grants->plan->entry_count; index-- > 0;) {
        const struct plan_entry *entry = &grants->plan->entries[index];
        if (path_is_within(path, entry->target)) {
            return entry->kind == PLAN_READ || entry->kind == PLAN_CACHE;
        }
    }
    return false;
}

static bool plan_uses(const struct sandbox_plan *plan, const char *path)
{
    for (size_t index = 0; index < plan->entry_count; index++) {
        if (path_is_within(plan->entries[index].target, path)) {
            return true;
        }
    }
    return false;
}

char *grants_reach(struct grants *grants, const char *path)
{
    AUTO_STRINGS struct strings links = {0};
    AUTO_FREE char *real = path_absolute(path, "/");
    int followed = 1;
    while (followed > 0 && links.count / 2 < PATH_MOST_LINKS) {
        followed = path_follow_link(&real, &links);
    }
    /* A link in the project is the project's to set, so it must not choose what we show. */
    bool through_project = path_is_within(real, grants->root);
    for (size_t index = 0; index < links.count; index += 2) {
        through_project = through_project || path_is_within(links.items[index], grants->root);
    }
    if (followed != 0 || through_project || grants_objection(grants, real) != NULL) {
        return NULL;
    }
    for (size_t index = 0; index < links.count; index += 2) {
        const char *link = links.items[index];
        if (!grants_show(grants, link) && !plan_uses(grants->plan, link)) {
            plan_add(grants->plan, PLAN_LINK, link, links.items[index + 1]);
        }
    }
    return STEAL(real);
}

bool grants_add(struct grants *grants, const char *path)
{
    struct stat status;
    AUTO_FREE char *real = grants_reach(grants, path);
    if (real == NULL || stat(real, &status) < 0 ||
        !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode))) {
        return false;
    }
    if (!grants_show(grants, real)) {
        plan_add(grants->plan, PLAN_READ, real, real);
    }
    return true;
}

void grants_add_text(struct grants *grants, const char *path, const char *text)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_FREE char *real = realpath(parent, NULL);
    AUTO_FREE char *target = xstrdup(path);
    for (size_t index = 0; real != NULL && index < grants->plan->entry_count; index++) {
        const struct plan_entry *entry = &grants->plan->entries[index];
        if (entry->kind == PLAN_LINK && path_is_within(parent, entry->target)) {
            free(target);
            target = path_join(real, path_base(path));
        }
    }
    if (!grants_show(grants, target) && !plan_uses(grants->plan, target) &&
        !path_is_within(target, grants->root)) {
        plan_add(grants->plan, PLAN_TEXT, target, text);
    }
}

void grants_mask_secrets(struct grants *grants)
{
    for (size_t index = 0; index < grants->secrets.count; index++) {
        if (grants_show(grants, grants->secrets.items[index])) {
            plan_add(grants->plan, PLAN_MASK, grants->secrets.items[index], NULL);
        }
    }
    /* A tool stops at settings that it cannot read, and needs the registries in them. */
    for (size_t index = 0; index < grants->plan->entry_count; index++) {
        struct plan_entry *mask = &grants->plan->entries[index];
        if (mask->kind == PLAN_MASK && mask->source == NULL &&
            (text_ends_with(mask->target, "/npmrc") || package_settings_are_named(mask->target))) {
            AUTO_FREE char *text = package_settings_read_registries(mask->target);
            mask->source = xasprintf("%s\n", text);
        }
    }
}

void grants_finish(struct grants *grants)
{
    strings_finish(&grants->secrets);
    strings_finish(&grants->too_wide);
}
