/* Turning a command line into a session's "start" message. */
#include "agentd/client/client.h"

#include "agentd/config/load.h"
#include "common/base/channel.h"
#include "common/base/clock.h"

#include <unistd.h>

int client_make_request(const char *kind, cJSON **request, struct error *error)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (directory == NULL) {
        return error_errno(error, "cannot find the current directory");
    }
    AUTO_STRINGS struct strings environment = {0};
    strings_add_vector(&environment, (const char *const *)environ);
    *request = message_body("start");
    json_set_string(*request, "kind", kind);
    json_set_bytes(*request, "directory", directory);
    json_set_bytes_list(*request, "environment", &environment);
    return 0;
}

int client_read_policy_options(const struct cli_call *call, cJSON *request, struct error *error)
{
    AUTO_POLICY_OPTIONS struct policy_options options = {0};
    if (policy_options_read(call, &options, error) < 0) {
        return -1;
    }
    json_set(request, "policy", policy_options_to_json(&options));
    return 0;
}

int client_read_duration(const struct cli_call *call, const char *option, cJSON *request,
                         const char *key, struct error *error)
{
    const char *text = cli_value(call, option);
    int64_t duration_ms = 0;
    if (text == NULL) {
        return 0;
    }
    if (!clock_parse_duration(text, &duration_ms) || duration_ms == 0) {
        return error_set(error, "--%s takes a duration such as 30s, 10m or 2h, not '%s'", option,
                         text);
    }
    json_set_integer(request, key, duration_ms);
    return 0;
}

int client_read_approval_option(const struct cli_call *call, cJSON *request, struct error *error)
{
    return client_read_duration(call, "approval-timeout", request, "approval_timeout_ms", error);
}
