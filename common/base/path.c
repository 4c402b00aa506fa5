#include "common/base/path.h"

#include "common/base/text.h"

#include <glob.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *path_join(const char *directory, const char *name)
{
    bool needs_slash = directory[0] != '\0' && !text_ends_with(directory, "/") && name[0] != '/';
    /* A walk of a tree does this for every file, so it does without printf. */
    size_t name_size = strlen(name) + 1;
    char *path = xreallocarray(NULL, strlen(directory) + needs_slash + name_size, 1);
    char *end = mempcpy(path, directory, strlen(directory));
    memcpy(mempcpy(end, "/", needs_slash), name, name_size);
    return path;
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (slash == NULL) {
        return xstrdup(".");
    }
    return xstrndup(path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash != NULL ? slash + 1 : path;
}

bool path_is_within(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    return length > 0 && strncmp(path, directory, length) == 0 &&
           (path[length] == '\0' || path[length] == '/' || directory[length - 1] == '/');
}

const char *path_below(const char *path, const char *directory)
{
    const char *rest = path + strlen(directory);
    return *rest == '/' ? rest + 1 : rest;
}

char *path_absolute(const char *path, const char *base)
{
    AUTO_STRINGS struct strings parts = {0};
    if (path[0] != '/') {
        strings_split(&parts, base, strlen(base), '/');
    }
    strings_split(&parts, path, strlen(path), '/');
    AUTO_BUFFER struct buffer out = {0};
    for (size_t index = 0; index < parts.count; index++) {
        if (text_equal(parts.items[index], "..")) {
            const char *slash = strrchr(buffer_text(&out), '/');
            buffer_truncate(&out, slash != NULL ? (size_t)(slash - out.data) : 0);
        } else if (!text_equal(parts.items[index], ".")) {
            buffer_printf(&out, "/%s", parts.items[index]);
        }
    }
    return out.length > 0 ? buffer_steal(&out) : xstrdup("/");
}

void path_glob(const char *base, const char *pattern, struct strings *paths)
{
    AUTO_BUFFER struct buffer escaped = {0};
    for (; *base != '\0'; base++) {
        buffer_append_text(&escaped, strchr("\\*?[", *base) != NULL ? "\\" : "");
        buffer_append_byte(&escaped, *base);
    }
    AUTO_FREE char *whole = path_absolute(pattern, buffer_text(&escaped));
    glob_t found = {0};
    glob(whole, GLOB_NOSORT, NULL, &found);
    for (size_t index = 0; index < found.gl_pathc; index++) {
        strings_add(paths, found.gl_pathv[index]);
    }
    globfree(&found);
}

void path_split_list(const char *list, struct strings *directories)
{
    strings_split(directories, list != NULL ? list : "", list != NULL ? strlen(list) : 0, ':');
}

char *path_find_program(const struct strings *directories, const char *name)
{
    for (size_t index = 0; index < directories->count; index++) {
        AUTO_FREE char *candidate = path_join(directories->items[index], name);
        if (access(candidate, X_OK) == 0) {
            return STEAL(candidate);
        }
    }
    return NULL;
}

int path_follow_link(char **path, struct strings *links)
{
    const char *whole = *path;
    for (const char *end = whole; *end != '\0';) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *prefix = xstrndup(whole, (size_t)(end - whole));
        char content[PATH_MAX] = "";
        if (readlink(prefix, content, sizeof(content) - 1) > 0) {
            strings_add(links, prefix);
            strings_add(links, content);
            AUTO_FREE char *parent = path_parent(prefix);
            AUTO_FREE char *onward = xasprintf("%s%s", content, end);
            free(*path);
            *path = path_absolute(onward, parent);
            return 1;
        }
    }
    return access(whole, F_OK) == 0 ? 0 : -1;
}

char *path_account_home(void)
{
    struct passwd storage;
    struct passwd *account = NULL;
    char scratch[4096];
    getpwuid_r(getuid(), &storage, scratch, sizeof(scratch), &account);
    return account != NULL && account->pw_dir[0] == '/' ? path_absolute(account->pw_dir, "/")
                                                        : NULL;
}

int path_home(char **home, struct error *error)
{
    const char *value = getenv("HOME");
    char *found =
        value != NULL && value[0] == '/' ? path_absolute(value, "/") : path_account_home();
    if (found == NULL) {
        return error_set(error, "cannot find the home directory; set HOME to an absolute path");
    }
    *home = found;
    return 0;
}

int path_xdg(enum path_kind kind, const char *name, char **path, struct error *error)
{
    static const struct {
        const char *variable;
        const char *fallback;
    } bases[] = {
        [PATH_CONFIG] = {"XDG_CONFIG_HOME", ".config"},
        [PATH_DATA] = {"XDG_DATA_HOME", ".local/share"},
        [PATH_STATE] = {"XDG_STATE_HOME", ".local/state"},
        [PATH_CACHE] = {"XDG_CACHE_HOME", ".cache"},
    };
    const char *base = getenv(bases[kind].variable);
    if (base != NULL && base[0] == '/') {
        *path = path_absolute(name, base);
        return 0;
    }
    AUTO_FREE char *home = NULL;
    if (path_home(&home, error) < 0) {
        return -1;
    }
    AUTO_FREE char *fallback = path_join(home, bases[kind].fallback);
    *path = path_absolute(name, fallback);
    return 0;
}
