#include "agentd/cli/policy.h"

#include "agentd/cli/commands.h"
#include "agentd/session/workspace/workspace.h"
#include "agentd/state/host_client.h"
#include "common/cli/output.h"

#include <string.h>

int policy_command_fetch(struct policy_texts *ceilings, struct strings *warnings,
                         struct error *error)
{
    AUTO_SESSION_INFO struct session_info info = {0};
    if (host_fetch_ceilings(&info, error) < 0) {
        return error_wrap(error, "cannot get the organisation's ceilings");
    }
    for (size_t index = 0; index < info.ceiling_count; index++) {
        const struct link_ceiling *ceiling = &info.ceilings[index];
        policy_texts_add(ceilings, ceiling->name, ceiling->text, strlen(ceiling->text));
    }
    strings_add_vector(warnings, strings_vector(&info.warnings));
    return 0;
}

int policy_command_load(const struct cli_call *call, const struct policy_texts *organisation,
                        bool with_project, struct loaded_policy *loaded, struct error *error)
{
    AUTO_POLICY_OPTIONS struct policy_options options = {0};
    AUTO_FREE char *root = NULL;
    if (policy_options_read(call, &options, error) < 0 ||
        (with_project && project_find_root(".", &root, error) < 0)) {
        return -1;
    }
    return policy_load(root, &options, organisation, loaded, error);
}

const struct cli_command policy_command = {
    .name = "policy",
    .summary = "check a policy file, or explain a decision",
    .subcommands =
        (const struct cli_command *const[]){
            &policy_check_command,
            &policy_explain_command,
            NULL,
        },
};
