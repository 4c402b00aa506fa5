/* Where other vendors' agents read the policy that an administrator has set for the machine. */
#pragma once

#include <stddef.h>

struct managed_name {
    const char *name;     /* A file, or a directory of them. NULL ends a list. */
    const char *variable; /* What names another file in its place; may be NULL. */
};

struct managed_agent {
    const char *program; /* NULL ends the list. */
    const char *directory;
    const struct managed_name *policies; /* Within that. */

    /*
     * Some agents skip a policy that root does not own, and in a user namespace root owns nothing.
     * Such an agent does not start if this path, under the home directory, is a file of plain text.
     */
    const char *stopper;
};

extern const struct managed_agent managed_agents[];
