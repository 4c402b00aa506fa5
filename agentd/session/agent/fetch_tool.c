#include "agentd/session/agent/fetch_tool.h"

#include "agentd/session/agent/excerpt.h"
#include "agentd/session/net/fetch.h"
#include "common/base/redact.h"
#include "common/http/url.h"

char *fetch_tool_action(const cJSON *arguments)
{
    AUTO_HTTP_URL struct http_url url = {0};
    return http_url_parse(json_string_or(arguments, "url", ""), NULL, &url, &(struct error){0}) < 0
               ? NULL
               : policy_host_action("net.fetch", &url.host, 0);
}

int fetch_tool_get(struct tool_use *use, struct error *error)
{
    const struct agent *agent = use->agent;
    struct gate_request key = {
        .tool = use->name, .model = agent->model.name, .agent_kind = agent->kind};
    AUTO_FETCHED struct fetched fetched = {0};
    if (fetch_url(&agent->oversight, key, json_string(use->arguments, "url"), &fetched, error) <
        0) {
        return -1;
    }
    use->is_error = fetched.status / 100 != 2;
    buffer_printf(&use->result, "[status %ld from %s%s]\n", fetched.status, fetched.url,
                  fetched.is_cut ? "; only its first 2 MiB were read" : "");
    redact_bytes(secrets_values(agent->confinement->secrets), fetched.body.data,
                 fetched.body.length);
    AUTO_EXCERPT struct excerpt excerpt = {.limit = agent->output_limit};
    excerpt_add(&excerpt, buffer_text(&fetched.body), fetched.body.length);
    excerpt_take(&excerpt, &use->result);
    return 0;
}
