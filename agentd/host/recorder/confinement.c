#include "agentd/host/recorder/confinement.h"

#include "sandbox/confine_self.h"

int host_confine(const char *directory, bool network, pid_t session, struct error *error)
{
    AUTO_STRINGS struct strings writable = {0};
    strings_add(&writable, directory);
    /* The logs may be behind a link to a larger disk. The host cannot make a link itself. */
    strings_addf(&writable, "%s/sessions", directory);
    strings_addf(&writable, "%s/users", directory);
    return confine_self(&(struct self_limits){&writable, network, session}, error);
}
