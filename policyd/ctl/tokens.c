#include "common/cli/output.h"
#include "common/crypto/random.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/listing.h"
#include "policyd/ctl/profile.h"

#include <string.h>

enum { TOKEN_BYTES = 32 };

static const struct listing_column columns[] = {
    {"NAME", "name"},       {"ROLE", "role"},       {"CREATED", "created"},
    {"EXPIRES", "expires"}, {"REVOKED", "revoked"}, {0},
};

static int run_list(const struct cli_call *call, struct error *error)
{
    return listing_run(call, "/v1/tokens", columns, "there is no token", error);
}

static int run_create(const struct cli_call *call, struct error *error)
{
    AUTO_FREE char *digits = random_hex(TOKEN_BYTES);
    AUTO_FREE char *token = xasprintf("chock-token-%s", digits);
    char digest[SHA256_HEX_SIZE];
    sha256_hex(token, strlen(token), digest);
    AUTO_JSON cJSON *request = json_object();
    json_set_string(request, "name", call->arguments.items[0]);
    json_set_string(request, "role", cli_value(call, "role"));
    json_set_string(request, "sha256", digest);
    if (cli_value(call, "expires") != NULL) {
        int64_t expires_ms = 0;
        if (profile_expiry(call, NULL, &expires_ms, error) < 0) {
            return -1;
        }
        tuf_set_time(request, "expires", expires_ms);
    }
    if (listing_post(call, "/v1/tokens", request, error) < 0) {
        return -1;
    }
    output_line("%s", token);
    return 0;
}

static int run_revoke(const struct cli_call *call, struct error *error)
{
    AUTO_JSON cJSON *request = json_object();
    json_set_string(request, "name", call->arguments.items[0]);
    if (listing_post(call, "/v1/tokens/revoke", request, error) < 0) {
        return -1;
    }
    output_line("Revoked token %s", call->arguments.items[0]);
    return 0;
}

static const struct cli_option create_options[] = {
    {.name = "role", .value = "ROLE", .help = "reviewer, publisher or admin", .required = true},
    {.name = "expires", .value = "DURATION", .help = "its lifetime; by default it has no end"},
    {0},
};

static const struct cli_command create = {
    .name = "create",
    .arguments = "NAME",
    .summary = "print a new token, which cannot be shown again",
    .options = create_options,
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_create,
};

static const struct cli_command revocation = {
    .name = "revoke",
    .arguments = "NAME",
    .summary = "stop a token from working, at once",
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_revoke,
};

const struct cli_command tokens_command = {
    .name = "tokens",
    .summary = "list, make and revoke API tokens",
    .options = listing_options,
    .shared_options = profile_options,
    .subcommands = (const struct cli_command *const[]){&create, &revocation, NULL},
    .run = run_list,
};
