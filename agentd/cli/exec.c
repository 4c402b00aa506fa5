/* chock exec: one command as a session. */
#include "agentd/cli/commands.h"

#include "agentd/state/policy_files.h"
#include "agentd/ui/lines/client.h"
#include "common/base/text.h"

enum { STATUS_NOT_HELD = 125 };

static int read_size(const struct cli_call *call, const char *option, cJSON *request,
                     const char *key, struct error *error)
{
    const char *text = cli_value(call, option);
    uint64_t bytes = 0;
    if (text == NULL) {
        return 0;
    }
    if (!text_parse_size(text, UINT64_C(1) << 52, &bytes) || bytes == 0) {
        return error_set(error, "--%s takes a size such as 4096, 64KiB or 2GiB, not '%s'", option,
                         text);
    }
    json_set_integer(request, key, (int64_t)bytes);
    return 0;
}

static int read_agent_options(const struct cli_call *call, cJSON *request, struct error *error)
{
    const char *provider = cli_value(call, "provider");
    if (provider == NULL && (cli_value(call, "model") != NULL || cli_flag(call, "continue"))) {
        return error_set(error,
                         "--model and --continue are for an agent, and need --provider NAME");
    }
    json_set_string(request, "provider", provider);
    json_set_string(request, "model", cli_value(call, "model"));
    json_set_bool(request, "continue", cli_flag(call, "continue"));
    return 0;
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_JSON cJSON *request = NULL;
    if (client_make_request("exec", &request, error) < 0 ||
        client_read_policy_options(call, request, error) < 0 ||
        client_read_approval_option(call, request, error) < 0 ||
        read_agent_options(call, request, error) < 0 ||
        client_read_duration(call, "timeout", request, "timeout_ms", error) < 0 ||
        read_size(call, "max-output", request, "output_bytes", error) < 0 ||
        read_size(call, "max-scratch", request, "scratch_bytes", error) < 0) {
        return -1;
    }
    json_set_bytes_list(request, "argv", &call->arguments);
    json_set_bool(request, "clean", cli_flag(call, "clean"));
    json_set_bool(request, "read_only", cli_flag(call, "read-only"));
    json_set_bool(request, "trace_files", cli_flag(call, "trace-files"));
    return client_run(request, error);
}

static const struct cli_option options[] = {
    {.name = "provider", .value = "NAME", .help = "the command is an agent: give it this provider"},
    {.name = "model", .value = "MODEL", .help = "the model that the agent starts with"},
    {.name = "continue", .help = "restore the agent's latest conversation here"},
    {.name = "clean", .help = "start from HEAD, without uncommitted work"},
    {.name = "read-only", .help = "let nothing in the copy change"},
    {.name = "trace-files", .help = "record the paths outside that commands try to open"},
    {.name = "timeout", .value = "DURATION", .help = "end the command after this long, as in 10m"},
    {.name = "max-output",
     .value = "SIZE",
     .help = "end the command once it has printed this much"},
    {.name = "max-scratch", .value = "SIZE", .help = "the room in /tmp and the home directory"},
    CLIENT_APPROVAL_OPTION,
    {0},
};

const struct cli_command exec_command = {
    .name = "exec",
    .arguments = "-- COMMAND [ARGUMENT...]",
    .summary = "run a command or an agent in the sandbox, on a copy",
    .details = "The streams and the exit status are the command's, except for 124 (--timeout ran "
               "out),\n125 (chock could not hold it), 126 (refused) and 127 (not found).",
    .options = options,
    .shared_options = policy_cli_options,
    .min_arguments = 1,
    .max_arguments = CLI_ANY_NUMBER,
    .options_first = true,
    .usage_status = STATUS_NOT_HELD,
    .failure_status = STATUS_NOT_HELD,
    .run = run,
};
