/* Where a device stands with its organisation. The agent and `chock status` judge it alike. */
#pragma once

#include "agentd/fleet/member.h"
#include "agentd/fleet/progress.h"
#include "agentd/fleet/trust.h"

struct standing {
    struct member member;
    struct trust trust;
    struct progress progress;
};

#define AUTO_STANDING CLEANUP(standing_finish)

/* Reads a state directory, and needs neither its lock nor its key. ENOENT if it is not enrolled. */
int standing_load(const char *directory, struct standing *standing, struct error *error);

/* Fails with the reason why no session may start. */
int standing_check(const struct standing *standing, int64_t now_ms, struct error *error);

/* Adds what a user should know about a ceiling that nevertheless binds. */
void standing_warnings(const struct standing *standing, int64_t now_ms, struct strings *warnings);

/* The settings of the ceilings in force; NULL if there are none that this version can read. */
const struct policy_settings *standing_settings(const struct standing *standing);

void standing_finish(struct standing *standing);
