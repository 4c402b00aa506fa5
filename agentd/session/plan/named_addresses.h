/* The ports and addresses that a policy's rules name, which the relay must listen on. */
#pragma once

#include "common/policy/action.h"
#include "common/policy/policy.h"

enum { NAMED_LIMIT = 256 }; /* Of each list; what is named after that is not relayed. */

struct ports {
    uint16_t items[NAMED_LIMIT];
    size_t count;
};

/* Returns whether the list now has the port. */
bool ports_add(struct ports *ports, uint16_t port);

struct named_ports {
    struct ports remote; /* With 80 and 443. */
    struct ports localhost;
    struct ports served;
};

/* Going by the rules that do not deny. The gate still decides each use. */
void named_ports(const struct policy *policy, struct named_ports *ports);

/* The IPv4 addresses that such rules give as hosts. */
void named_addresses(const struct policy *policy, struct strings *addresses);
