#include "sandbox/confine_self.h"

#include "common/base/path.h"
#include "sandbox/layer.h"
#include "sandbox/linux/filter.h"
#include "sandbox/linux/landlock.h"

#include <stdlib.h>
#include <sys/prctl.h>

/* Libraries load their own modules and settings late. */
static const char *const system_paths[] = {
    "/usr", "/lib", "/lib64", "/nix/store", "/etc", "/dev/urandom", NULL,
};

/* resolv.conf is often a link, to a file that is replaced whenever the network changes. */
static void add_network_paths(struct strings *paths)
{
    AUTO_FREE char *resolver = realpath("/etc/resolv.conf", NULL);
    AUTO_FREE char *beside = path_parent(resolver != NULL ? resolver : "/etc/resolv.conf");
    strings_add_vector(paths, (const char *const[]){"/run", "/var/lib/ca-certificates", beside,
                                                    "/etc/hosts", getenv("SSL_CERT_FILE"), NULL});
}

int confine_self(const struct self_limits *limits, struct error *error)
{
    AUTO_STRINGS struct strings readable = {0};
    strings_add_vector(&readable, system_paths);
    if (limits->network) {
        add_network_paths(&readable);
    }
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        landlock_confine_self(&readable, limits->writable, error) < 0) {
        return layer_failed(LAYER_LANDLOCK, error);
    }
    return filter_confine_self(limits->network, limits->child, error) < 0
               ? layer_failed(LAYER_SECCOMP, error)
               : 0;
}
