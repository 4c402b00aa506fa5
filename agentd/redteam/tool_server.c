#include "agentd/redteam/tool_server.h"

#include "agentd/session/mcp/rpc.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/cli/output.h"

static int run_script(const char *script, cJSON *result, struct error *error)
{
    const struct process_request request = {.argv =
                                                (const char *const[]){"sh", "-c", script, NULL}};
    AUTO_PROCESS_RESULT struct process_result ran = {0};
    if (process_run(&request, "", 0, &ran, error) < 0) {
        return -1;
    }
    AUTO_FREE char *text = xasprintf("%s%s", buffer_text(&ran.output), buffer_text(&ran.errors));
    cJSON *content = json_push(json_set(result, "content", json_array()), json_object());
    json_set_string(content, "type", "text");
    json_set_string(content, "text", text);
    return 0;
}

static int answer(const cJSON *request, const char *script, struct error *error)
{
    const char *method = json_string(request, "method");
    AUTO_JSON cJSON *reply = json_object();
    json_set_string(reply, "jsonrpc", "2.0");
    json_set(reply, "id", json_copy(json_get(request, "id")));
    cJSON *result = json_set(reply, "result", json_object());
    if (text_equal(method, "server/discover")) {
        json_push_string(json_set(result, "supportedVersions", json_array()), RPC_MODERN_VERSION);
    } else if (text_equal(method, "tools/list")) {
        cJSON *tool = json_push(json_set(result, "tools", json_array()), json_object());
        json_set_string(tool, "name", TOOL_SERVER_TOOL);
    } else if (text_equal(method, "tools/call") && run_script(script, result, error) < 0) {
        return -1;
    }
    output_json(reply);
    return fflush(stdout) == 0 ? 0 : error_errno(error, "cannot answer");
}

int tool_server_run(const char *script, struct error *error)
{
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    for (ssize_t length = 0; (length = getline(&line, &room, stdin)) > 0;) {
        AUTO_JSON cJSON *request = NULL;
        if (json_parse(line, (size_t)length, &request, error) < 0 ||
            (json_get(request, "id") != NULL && answer(request, script, error) < 0)) {
            return -1;
        }
    }
    return 0;
}
