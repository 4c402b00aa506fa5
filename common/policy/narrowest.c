#include "common/policy/narrowest.h"

#include "common/base/text.h"
#include "common/policy/action.h"
#include "common/zon/write.h"

#include <string.h>

/* The .host that names a connection or a fetch, or NULL. */
static char *host_of(const char *action)
{
    const char *family = action_host_family(action);
    if (family == NULL || text_equal(family, ACTION_ENDPOINT)) {
        return NULL;
    }
    const char *labels = action + strlen(family) + 1;
    struct policy_hosts hosts = {.port =
                                     text_equal(family, ACTION_CONNECT) ? action_port(labels) : 0};
    size_t length = hosts.port != 0 ? (size_t)(strrchr(labels, '.') - labels) : strlen(labels);
    /* To a .host the loopback is only something to connect to. */
    return policy_host_from_labels(labels, length, &hosts.host) &&
                   (hosts.port != 0 || !hosts.host.is_loopback)
               ? policy_hosts_text(&hosts)
               : NULL;
}

/* The .program that names an action, or NULL. */
static char *program_of(const char *action)
{
    AUTO_STRINGS struct strings labels = {0};
    AUTO_BUFFER struct buffer program = {0};
    strings_split(&labels, action, strlen(action), '.');
    bool is_in_project = text_starts_with(action, "exec.workspace.");
    buffer_append_text(&program, is_in_project ? "." : "");
    for (size_t index = 2; index < labels.count; index++) {
        AUTO_FREE char *name = action_label_text(labels.items[index]);
        buffer_printf(&program, "%s%s", is_in_project ? "/" : "", name != NULL ? name : "");
    }
    AUTO_FREE char *named = NULL;
    return text_is_utf8(buffer_text(&program), program.length) &&
                   action_of_program(buffer_text(&program), &named, &(struct error){0}) == 0 &&
                   text_equal(named, action)
               ? buffer_steal(&program)
               : NULL;
}

char *policy_narrowest_rule(const struct policy_key *key)
{
    bool is_main = text_equal(key->agent_kind, POLICY_MAIN_AGENT);
    AUTO_FREE char *host = host_of(key->action);
    AUTO_FREE char *program = program_of(key->action);
    const char *const parts[][2] = {
        {"host", host},
        {"program", program},
        {"action", host == NULL && program == NULL ? key->action : NULL},
        {"tool", key->tool},
        {"agent_kind", is_main ? NULL : key->agent_kind},
    };
    struct buffer rule = {0};
    buffer_append_text(&rule, ".{ ");
    for (size_t index = 0; index < ARRAY_LENGTH(parts); index++) {
        if (parts[index][1] != NULL) {
            buffer_printf(&rule, ".%s = ", parts[index][0]);
            zon_append_string(&rule, parts[index][1]);
            buffer_append_text(&rule, ", ");
        }
    }
    buffer_append_text(&rule, ".decision = .allow },");
    return buffer_steal(&rule);
}
