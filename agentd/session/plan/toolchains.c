#include "agentd/session/plan/toolchains.h"

#include "agentd/session/plan/cache_records.h"
#include "agentd/session/workspace/credential_names.h"
#include "agentd/session/workspace/package_settings.h"
#include "agentd/session/workspace/private_keys.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Lists have spaces between their names. */
struct toolchain {
    const char *variable; /* What moves it; may be NULL. */
    const char *place;    /* Under the home directory unless absolute; may be NULL. */
    const char *shown;    /* Read-only. */
    const char *caches;   /* Writable, with the changes thrown away. */
    const char *secrets;  /* Globs of token files, and of records of URLs, remotes and headers. */
};

/* A version manager and its plugins are git clones, with the addresses that they came from. */
#define CLONES ".git plugins/*/.git "

static const struct toolchain toolchains[] = {
    {"RUSTUP_HOME", ".rustup", "toolchains settings.toml", "", ""},
    {"CARGO_HOME", ".cargo", "bin", "registry git",
     "credentials credentials.toml config config.toml registry/index/*/.git/FETCH_HEAD "
     "registry/index/*/.git/logs git/db/*/FETCH_HEAD git/db/*/logs "
     "git/checkouts/*/*/.git/modules"},
    {"PYENV_ROOT", ".pyenv", ".", "", CLONES "versions/*/pip.conf"},
    {"RBENV_ROOT", ".rbenv", ".", "", CLONES},
    {"NODENV_ROOT", ".nodenv", ".", "", CLONES "versions/*/etc/npmrc"},
    {"GOENV_ROOT", ".goenv", ".", "", CLONES},
    {"NVM_DIR", ".nvm", "versions alias nvm.sh nvm-exec", "", "versions/*/*/etc/npmrc"},
    {"VOLTA_HOME", ".volta", "bin tools layout.v3 layout.v4", "", "tools/image/*/*/etc/npmrc"},
    {"ASDF_DATA_DIR", ".asdf", ".", "", CLONES "installs/*/*/etc/npmrc"},
    {"MISE_DATA_DIR", ".local/share/mise", "installs shims plugins", "",
     CLONES "installs/*/*/etc/npmrc"},
    {"SDKMAN_DIR", ".sdkman", "candidates", "", "candidates/maven/*/conf/settings.xml"},
    {"UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", ".", "", ""},
    {"GOROOT", NULL, ".", "", ""},
    {"JAVA_HOME", NULL, ".", "", ""},
    {"GOPATH", "go", "bin", "pkg/mod", "pkg/mod/cache/vcs"},
    {"GOMODCACHE", NULL, "", ".", "cache/vcs"},
    {"GRADLE_USER_HOME", ".gradle", "", "caches/modules-2 wrapper",
     "gradle.properties caches/modules-2/metadata-*/resource-at-url.bin"},
    {NULL, ".m2", "", "repository wrapper", ""},
    {NULL, ".npm", "", "_cacache", "_cacache/index-v5 _cacache/index-v* _cacache/tmp _logs"},
    {NULL, ".cache", "", "pip uv yarn node/corepack node-gyp",
     "pip/http pip/http-v2 pip/http-v* pip/selfcheck yarn/v*/.tmp uv/git-v* uv/flat-index-v* "
     "uv/environments-v* uv/*-v*/index uv/*-v*/url uv/*-v*/git"},
    {NULL, ".local/share/pnpm", "", "store",
     "store/v*/*[+@]* store/v*/index/*/*+++* store/v*/index.db* store/v*/tmp"},
    {NULL, ".yarn/berry", "", "cache", ""},
    {NULL, ".tool-versions", ".", "", ""},
    {NULL, "/nix/store", ".", "", ""},
    {NULL, "/home/linuxbrew/.linuxbrew", "Cellar opt", "", ""},
};

/* Under the home directory. Only the lines that name a registry are shown. */
static const char registry_settings[] =
    ".npmrc .yarnrc .pip/pip.conf .config/pip/pip.conf .config/uv/uv.toml .config/go/env";

/* What the directory above a "bin" shows of itself, going by a file that marks its kind. */
static const struct {
    const char *marker;
    const char *shown;
    const char *emptied; /* A file whose presence matters, and whose content is a record of URLs. */
} prefixes[] = {
    {"pkg/tool", "api go.env lib misc pkg src VERSION", NULL}, /* Go */
    {"lib/modules", "conf include jmods lib release", NULL},   /* A JDK */
    {"bin/m2.conf", "boot conf/logging lib", NULL},            /* Maven */
    {"conda-meta", "go libexec ssl etc/ssl *-conda-*", "conda-meta/history"},
    {"bin", "include lib lib64 libexec share pyvenv.cfg", NULL},
};

bool toolchains_use_variable(const char *name)
{
    static const char *const others[] = {
        "RUSTUP_TOOLCHAIN", "PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION",
        "GOTOOLCHAIN",      "VIRTUAL_ENV",   "CONDA_PREFIX",  "ASDF_DIR",
    };
    bool used = false;
    for (size_t index = 0; index < ARRAY_LENGTH(toolchains); index++) {
        used = used || text_equal(toolchains[index].variable, name);
    }
    return used || TEXT_IN_ARRAY(name, others);
}

/* Adds the existing paths that the names, which may be globs, give under `base`. */
static void expand(const char *base, const char *names, struct strings *paths)
{
    AUTO_STRINGS struct strings list = {0};
    strings_split(&list, names, strlen(names), ' ');
    for (size_t index = 0; index < list.count; index++) {
        path_glob(base, list.items[index], paths);
    }
}

static void grant_all(struct visible_paths *visible, const char *base, const char *names)
{
    AUTO_STRINGS struct strings paths = {0};
    expand(base, names, &paths);
    for (size_t index = 0; index < paths.count; index++) {
        visible_paths_add(visible, paths.items[index]);
    }
}

/* NULL if the toolchain is not installed. */
static char *locate(const struct toolchain *toolchain, const char *home)
{
    const char *value = toolchain->variable != NULL ? getenv(toolchain->variable) : NULL;
    AUTO_FREE char *base = NULL;
    if (value != NULL && value[0] == '/') {
        base = xstrndup(value, strcspn(value, ":"));
    } else if (toolchain->place != NULL) {
        base = path_absolute(toolchain->place, home);
    }
    return base != NULL && file_exists(base) ? STEAL(base) : NULL;
}

/* Moved out of the home directory, a toolchain still needs room for lock files, and no token. */
static void make_room(struct visible_paths *visible)
{
    AUTO_STRINGS struct strings rooms = {0};
    for (size_t index = 0; index < ARRAY_LENGTH(toolchains); index++) {
        const struct toolchain *toolchain = &toolchains[index];
        AUTO_FREE char *base = locate(toolchain, visible->home);
        if (base == NULL || toolchain->variable == NULL || toolchain->shown[0] == '.' ||
            toolchain->caches[0] == '.' || path_is_within(base, visible->home)) {
            continue;
        }
        AUTO_FREE char *real = visible_paths_reach(visible, base);
        if (real != NULL && !text_equal(real, "/usr") && !text_equal(real, "/usr/local")) {
            strings_add_unique(&rooms, real);
        }
    }
    /* Outermost first, and before anything is shown: one toolchain may lie in another's place. */
    strings_sort(&rooms);
    for (size_t index = 0; index < rooms.count; index++) {
        plan_add(visible->plan, PLAN_EMPTY, rooms.items[index], NULL);
    }
}

/* A secret need not exist yet, so only the directories with wildcards are looked for. */
static void keep_secret(struct visible_paths *visible, const char *base, const char *glob)
{
    const char *star = strrchr(glob, '*');
    const char *rest = star != NULL ? strchrnul(star, '/') : glob;
    AUTO_FREE char *wild = star != NULL ? xstrndup(glob, (size_t)(rest - glob)) : xstrdup(".");
    AUTO_STRINGS struct strings found = {0};
    path_glob(base, wild, &found);
    for (size_t index = 0; index < found.count; index++) {
        AUTO_FREE char *path = path_absolute(rest + (*rest == '/'), found.items[index]);
        visible_paths_keep_secret(visible, path);
    }
}

static void add_toolchain(struct visible_paths *visible, const struct toolchain *toolchain,
                          const char *base)
{
    grant_all(visible, base, toolchain->shown);
    AUTO_STRINGS struct strings secrets = {0};
    strings_split(&secrets, toolchain->secrets, strlen(toolchain->secrets), ' ');
    for (size_t index = 0; index < secrets.count; index++) {
        keep_secret(visible, base, secrets.items[index]);
    }
}

/* Without these a tool would ask its public registry for the company's private packages. */
static void add_registries(struct visible_paths *visible, const char *base, const char *names)
{
    AUTO_STRINGS struct strings paths = {0};
    expand(base, names, &paths);
    for (size_t index = 0; index < paths.count; index++) {
        AUTO_FREE char *text = package_settings_read_registries(paths.items[index]);
        if (text[0] != '\0') {
            visible_paths_add_text(visible, paths.items[index], text);
        }
    }
}

/* mise's shims need its list of tools, but the same file may set secret variables. */
static void add_mise_tools(struct visible_paths *visible)
{
    struct error absent = {0};
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *path = path_join(visible->home, ".config/mise/config.toml");
    AUTO_FREE char *real = visible_paths_reach(visible, path);
    if (real == NULL || visible_paths_show(visible, real) ||
        file_read(real, 1 << 20, &text, &absent) < 0 || text_normalise_saved(&text, &absent) < 0) {
        return;
    }
    AUTO_STRINGS struct strings lines = {0};
    AUTO_BUFFER struct buffer tools = {0};
    strings_split(&lines, buffer_text(&text), text.length, '\n');
    bool is_tool = false;
    for (size_t index = 0; index < lines.count; index++) {
        const char *line = text_trim(lines.items[index]);
        is_tool = line[0] == '[' ? text_starts_with(line, "[tools]") : is_tool;
        if (is_tool) {
            buffer_printf(&tools, "%s\n", line);
        }
    }
    plan_add(visible->plan, PLAN_TEXT, real, buffer_text(&tools));
}

static void add_prefix(struct visible_paths *visible, const char *directory)
{
    AUTO_FREE char *prefix = path_parent(directory);
    if (!text_equal(path_base(directory), "bin") || path_is_within(visible->home, prefix)) {
        return;
    }
    for (size_t index = 0; index < ARRAY_LENGTH(prefixes); index++) {
        AUTO_FREE char *marker = path_join(prefix, prefixes[index].marker);
        if (!file_exists(marker)) {
            continue;
        }
        grant_all(visible, prefix, prefixes[index].shown);
        if (prefixes[index].emptied != NULL) {
            AUTO_FREE char *path = path_join(prefix, prefixes[index].emptied);
            visible_paths_add_text(visible, path, "");
        }
    }
}

/* People keep a script's settings and keys beside it, as in ~/bin/.env. */
static bool is_stray_credential(const char *path, const struct stat *status)
{
    enum credential_name name = credential_name_of(path, false);
    if (name == NAME_OF_KEY) {
        AUTO_BUFFER struct buffer text = {0};
        return file_read(path, 1 << 20, &text, &(struct error){0}) < 0 ||
               !private_key_is_absent_from_pem(buffer_text(&text), text.length);
    }
    return (name == NAME_OF_CREDENTIALS || name == NAME_OF_SETTINGS) &&
           (status->st_mode & 0111) == 0;
}

/* A launcher is often a link to a program that is installed somewhere else. */
static void look_through_directory(struct visible_paths *visible, const char *directory)
{
    struct error unreadable = {0};
    AUTO_STRINGS struct strings names = {0};
    directory_list(directory, &names, &unreadable);
    for (size_t index = 0; index < names.count; index++) {
        struct stat status;
        AUTO_FREE char *path = path_join(directory, names.items[index]);
        if (lstat(path, &status) < 0) {
            continue;
        }
        if (S_ISREG(status.st_mode) && is_stray_credential(path, &status)) {
            visible_paths_keep_secret(visible, path);
        }
        if (!S_ISLNK(status.st_mode) || stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
            (status.st_mode & 0111) == 0) {
            continue;
        }
        AUTO_FREE char *real = visible_paths_reach(visible, path);
        if (real != NULL && !visible_paths_show(visible, real)) {
            AUTO_FREE char *beside = path_parent(real);
            visible_paths_add(visible, text_equal(path_base(beside), "bin") ? beside : real);
            add_prefix(visible, beside);
        }
    }
}

static void add_search_path(struct visible_paths *visible)
{
    AUTO_STRINGS struct strings directories = {0};
    path_split_list(getenv("PATH"), &directories);
    for (size_t index = 0; index < directories.count; index++) {
        const char *named = directories.items[index];
        /* WSL puts Windows' directories on PATH, and nothing in them can run in the sandbox. */
        AUTO_FREE char *real = named[0] == '/' && !path_is_within(named, "/mnt/c")
                                   ? visible_paths_reach(visible, named)
                                   : NULL;
        if (real == NULL || text_equal(real, "/usr/bin") || text_equal(real, "/usr/sbin")) {
            continue;
        }
        if (!visible_paths_show(visible, real)) {
            visible_paths_add(visible, real);
            add_prefix(visible, real);
        }
        look_through_directory(visible, real);
    }
}

static int add_read_paths(struct visible_paths *visible, const struct strings *paths,
                          struct error *error)
{
    for (size_t index = 0; index < paths->count; index++) {
        const char *path = paths->items[index];
        AUTO_FREE char *real = realpath(path, NULL);
        if (real == NULL) {
            return error_errno(error, "config.zon: .read_paths cannot add %s", path);
        }
        const char *objection = visible_paths_objection(visible, real);
        if (objection == NULL && !visible_paths_add(visible, path) &&
            !path_is_within(real, visible->root)) {
            objection = "it is not a file or a directory, or a link in the project leads to it";
        }
        if (objection != NULL) {
            return error_set(error, "config.zon: .read_paths cannot add %s: %s", path, objection);
        }
    }
    return 0;
}

static int add_caches(struct visible_paths *visible, const struct strings *caches,
                      struct runtime *runtime, struct error *error)
{
    for (size_t index = 0; index < caches->count; index++) {
        struct stat status;
        AUTO_FREE char *real = visible_paths_reach(visible, caches->items[index]);
        AUTO_FREE char *scratch = NULL;
        if (real == NULL || stat(real, &status) < 0 || !S_ISDIR(status.st_mode)) {
            continue;
        }
        if (runtime_make_scratch(runtime, &scratch, error) < 0) {
            return -1;
        }
        plan_add_cache(visible->plan, real, real, scratch);
        cache_records_mask(caches->items[index], real, visible->plan);
    }
    return 0;
}

int toolchains_add(struct visible_paths *visible, const struct strings *read_paths,
                   struct runtime *runtime, struct error *error)
{
    AUTO_STRINGS struct strings caches = {0};
    make_room(visible);
    for (size_t index = 0; index < ARRAY_LENGTH(toolchains); index++) {
        AUTO_FREE char *base = locate(&toolchains[index], visible->home);
        if (base != NULL) {
            add_toolchain(visible, &toolchains[index], base);
            expand(base, toolchains[index].caches, &caches);
        }
    }
    add_mise_tools(visible);
    add_search_path(visible);
    /* Caches come last, so that a read path around one does not make it read-only. */
    if (add_read_paths(visible, read_paths, error) < 0) {
        return -1;
    }
    add_registries(visible, visible->home, registry_settings);
    AUTO_FREE char *cargo =
        locate(&(struct toolchain){.variable = "CARGO_HOME", .place = ".cargo"}, visible->home);
    if (cargo != NULL) {
        add_registries(visible, cargo, "config config.toml");
    }
    return add_caches(visible, &caches, runtime, error);
}
