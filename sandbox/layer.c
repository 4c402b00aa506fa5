#include "sandbox/layer.h"

#include "common/base/text.h"

#define FAILURE "the sandbox cannot apply its %s layer"
#define CONTAINER "In a container, allow it with --security-opt seccomp=unconfined"
#define APPARMOR                                                                    \
    "On Ubuntu 24.04 and later, run deploy/apparmor/allow from chock's source, or " \
    "share/chock/apparmor/allow from where it is installed."
#define NAMESPACE(sysctl) "Raise the sysctl user." sysctl " above 0. " CONTAINER "."

static const struct {
    const char *name;
    const char *title;
    const char *fix;
} layers[LAYER_COUNT] = {
    [LAYER_USER] = {"user_namespace", "user namespace",
                    "Allow unprivileged user namespaces: the sysctl user.max_user_namespaces must "
                    "be above 0, and kernel.unprivileged_userns_clone 1 where it exists. " APPARMOR
                    " They never work in a chroot. " CONTAINER "."},
    [LAYER_NETWORK] = {"network_namespace", "network namespace",
                       APPARMOR " " NAMESPACE("max_net_namespaces")},
    [LAYER_UTS] = {"uts_namespace", "UTS namespace", NAMESPACE("max_uts_namespaces")},
    [LAYER_PID] = {"pid_namespace", "PID namespace", NAMESPACE("max_pid_namespaces")},
    [LAYER_MOUNT] = {"mount_namespace", "mount namespace",
                     "Allow mounts inside user namespaces. " CONTAINER
                     ", apparmor=unconfined and systempaths=unconfined."},
    [LAYER_IPC] = {"ipc_namespace", "IPC namespace", NAMESPACE("max_ipc_namespaces")},
    [LAYER_LIMITS] = {"limits", "resource limits", "Check the values under .limits."},
    [LAYER_CAPABILITIES] = {"no_capabilities", "capability drop",
                            "Allow the capset and prctl system calls. " CONTAINER "."},
    [LAYER_LANDLOCK] = {"landlock", "Landlock",
                        "Use Linux 5.19 or later, with landlock in the lsm= boot "
                        "parameter. " CONTAINER "."},
    [LAYER_SECCOMP] = {"seccomp", "seccomp",
                       "Use a kernel built with CONFIG_SECCOMP_FILTER, and allow the seccomp "
                       "system call in any filter that chock itself runs under."},
};

const char *layer_name(enum layer layer)
{
    return layers[layer].name;
}

const char *layer_title(enum layer layer)
{
    return layers[layer].title;
}

int layer_failed(enum layer layer, struct error *error)
{
    if (layer_blamed(error) != LAYER_COUNT) {
        return -1;
    }
    error_wrap(error, FAILURE, layers[layer].title);
    return error_advise(error, "To fix it: %s", layers[layer].fix);
}

enum layer layer_blamed(const struct error *error)
{
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        AUTO_FREE char *opening = xasprintf(FAILURE, layers[layer].title);
        if (text_starts_with(error->message, opening)) {
            return layer;
        }
    }
    return LAYER_COUNT;
}
