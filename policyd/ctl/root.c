#include "common/cli/output.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/profile.h"

/* From the profile, never from the server: this is what the server is later judged by. */
static int run(const struct cli_call *call, struct error *error)
{
    AUTO_PROFILE struct profile profile = {0};
    if (profile_open_offline(call, &profile, error) < 0) {
        return -1;
    }
    output_json(tuf_roots_newest(&profile.roots)->document);
    return 0;
}

const struct cli_command root_command = {
    .name = "root",
    .summary = "print the root metadata that a reviewer pins",
    .shared_options = profile_options,
    .run = run,
};
