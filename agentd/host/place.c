#include "agentd/host/place.h"

#include "common/base/path.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MANAGED_ROOT "/etc/chock/root.json"

/* A root that cannot be looked at counts as present. */
static bool is_managed(void)
{
    struct stat status;
    if (lstat(MANAGED_ROOT, &status) < 0) {
        return errno != ENOENT && errno != ENOTDIR;
    }
    return status.st_uid == 0;
}

int host_check_unmanaged(struct error *error)
{
    if (is_managed()) {
        return error_set(error, "this machine is managed (root owns " MANAGED_ROOT "), and this "
                                "release starts no session on one. Ask its administrator");
    }
    return 0;
}

int host_place_find(struct host_place *place, struct error *error)
{
    const char *agent = getenv("CHOCK_AGENT");
    if (agent == NULL || agent[0] == '\0') {
        place->has_agent = false;
        return path_xdg(PATH_STATE, "chock", &place->directory, error);
    }
    if (is_managed()) {
        return error_set(error, "this machine is managed (root owns " MANAGED_ROOT "), so its "
                                "agent cannot be chosen. Unset CHOCK_AGENT");
    }
    AUTO_FREE char *current = agent[0] == '/' ? xstrdup("/") : getcwd(NULL, 0);
    if (current == NULL) {
        return error_errno(error, "cannot find the current directory");
    }
    place->directory = path_absolute(agent, current);
    place->has_agent = true;
    return 0;
}

int host_trusted_key(const struct host_place *place, struct public_key *key, struct error *error)
{
    AUTO_FREE char *path = path_join(place->directory, HOST_KEY);
    AUTO_SIGNER struct signer *signer = NULL;
    if (signer_load(path, &signer, error) < 0) {
        return -1;
    }
    *key = *signer_public_key(signer);
    return 0;
}

/* Under both names, where a link makes them differ. */
static void add_directory(struct strings *directories, const char *path)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    strings_add_unique(directories, path);
    strings_add_unique(directories, resolved != NULL ? resolved : path);
}

void host_own_directories(const char *host_directory, struct strings *directories)
{
    static const struct {
        enum path_kind kind;
        const char *name;
    } own[] = {
        {PATH_STATE, "chock"},
        {PATH_STATE, "chock-agentd"},
        {PATH_CONFIG, "chock"},
    };
    add_directory(directories, host_directory);
    for (size_t index = 0; index < ARRAY_LENGTH(own); index++) {
        AUTO_FREE char *path = NULL;
        struct error no_home = {0};
        if (path_xdg(own[index].kind, own[index].name, &path, &no_home) == 0) {
            add_directory(directories, path);
        }
    }
}

void host_place_finish(struct host_place *place)
{
    free(STEAL(place->directory));
}
