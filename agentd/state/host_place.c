#include "agentd/state/host_place.h"

#include "agentd/state/managed.h"
#include "agentd/state/session_logs.h"
#include "common/base/path.h"

#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int find_managed(const char *named, struct host_place *place, struct error *error)
{
    if (named != NULL) {
        return error_set(error, "this machine is managed (root owns " MANAGED_ROOT "), so its "
                                "host cannot be chosen. Unset CHOCK_AGENT");
    }
    *place = (struct host_place){
        .directory = xstrdup(MANAGED_STATE),
        .logs = logs_user_directory(MANAGED_STATE, geteuid()),
        .is_served = true,
        .managed = true,
    };
    return 0;
}

static int find_directory(const char *named, char **directory, struct error *error)
{
    if (named == NULL) {
        return path_xdg(PATH_STATE, "chock", directory, error);
    }
    AUTO_FREE char *current = named[0] == '/' ? xstrdup("/") : getcwd(NULL, 0);
    if (current == NULL) {
        return error_errno(error, "cannot find the current directory");
    }
    *directory = path_absolute(named, current);
    return 0;
}

int host_place_find(struct host_place *place, struct error *error)
{
    const char *named = getenv("CHOCK_AGENT");
    named = named != NULL && named[0] != '\0' ? named : NULL;
    if (managed_is_on()) {
        return find_managed(named, place, error);
    }
    if (find_directory(named, &place->directory, error) < 0) {
        return -1;
    }
    place->logs = xstrdup(place->directory);
    place->is_served = named != NULL;
    return 0;
}

bool host_public_key_is_current(const char *directory)
{
    AUTO_FREE char *private_path = path_join(directory, HOST_KEY);
    AUTO_FREE char *public_path = path_join(directory, HOST_PUBLIC_KEY_FILE);
    struct stat private;
    struct stat public;
    return stat(private_path, &private) == 0 && stat(public_path, &public) == 0 &&
           public.st_mtim.tv_sec == private.st_ctim.tv_sec &&
           public.st_mtim.tv_nsec == private.st_ctim.tv_nsec;
}

/* Under both names, where a link makes them differ. */
static void add_directory(struct strings *directories, const char *path)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    strings_add_unique(directories, path);
    strings_add_unique(directories, resolved != NULL ? resolved : path);
}

void host_describe_user(const char *host_directory, uid_t uid, struct session_info *info)
{
    static const struct {
        enum path_kind kind;
        const char *name;
    } own[] = {
        {PATH_STATE, "chock"},
        {PATH_STATE, "chock-agentd"},
        {PATH_CONFIG, "chock"},
    };
    struct passwd storage;
    struct passwd *account = NULL;
    char text[4096];
    getpwuid_r(uid, &storage, text, sizeof(text), &account);
    info->user = account != NULL ? xstrdup(account->pw_name) : xasprintf("%u", (unsigned)uid);
    add_directory(&info->own_directories, host_directory);
    for (size_t index = 0; index < ARRAY_LENGTH(own); index++) {
        AUTO_FREE char *path = NULL;
        struct error no_home = {0};
        if (path_xdg(own[index].kind, own[index].name, &path, &no_home) == 0) {
            add_directory(&info->own_directories, path);
        }
    }
}

void host_place_finish(struct host_place *place)
{
    free(STEAL(place->directory));
    free(STEAL(place->logs));
}
