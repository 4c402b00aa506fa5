#include "agentd/cli/policy_subject.h"

#include "common/base/path.h"
#include "common/base/text.h"
#include "common/policy/action.h"
#include "common/policy/catalogue.h"
#include "common/policy/suffix.h"

#include <stdlib.h>
#include <string.h>

enum { HTTPS_PORT = 443 };

enum subject_kind { SUBJECT_ACTION, SUBJECT_HOST, SUBJECT_PROGRAM };

static bool is_named_program(const char *text, const struct policy *policy)
{
    AUTO_FREE char *action = action_exec_path(text);
    for (size_t position = 0; position < policy_layer_count(policy); position++) {
        const struct policy_layer *layer = policy_layer_at(policy, position);
        for (size_t index = 0; index < layer->rule_count; index++) {
            if (text_equal(layer->rules[index].action, action)) {
                return true;
            }
        }
    }
    return false;
}

static enum subject_kind guess_kind(const char *text, const struct policy *policy)
{
    if (catalogue_has_action(text) || catalogue_is_harness_action(text)) {
        return SUBJECT_ACTION;
    }
    if (strchr(text, ':') != NULL) {
        return SUBJECT_HOST;
    }
    if (strchr(text, '/') != NULL || is_named_program(text, policy)) {
        return SUBJECT_PROGRAM;
    }
    struct policy_host host = {0};
    bool has_dot = strchr(text, '.') != NULL;
    bool is_host = policy_host_parse(text, &host, &(struct error){0}) == 0;
    if (is_host && (host.is_address || host.is_loopback ||
                    (has_dot && suffix_rank_of(host.name) != SUFFIX_NONE))) {
        return SUBJECT_HOST;
    }
    if (has_dot && catalogue_family_near(text) != NULL) {
        return SUBJECT_ACTION;
    }
    return has_dot && (is_host || text[0] == '*') ? SUBJECT_HOST : SUBJECT_PROGRAM;
}

static int read_host(const char *text, struct policy_subject *subject, struct error *error)
{
    struct policy_hosts hosts;
    if ((strstr(text, "://") != NULL ? policy_hosts_from_url(text, &hosts, error)
                                     : policy_hosts_parse(text, &hosts, error)) < 0) {
        return -1;
    }
    if (hosts.with_subdomains) {
        return error_set(error, "'%.200s' is a pattern, and one host is needed here", text);
    }
    uint16_t port = hosts.port != 0 ? hosts.port : HTTPS_PORT;
    AUTO_FREE char *fetch = policy_host_action(ACTION_FETCH, &hosts.host, 0);
    AUTO_FREE char *endpoint = policy_host_action(ACTION_ENDPOINT, &hosts.host, port);
    subject->fetch_port = port;
    if (text_equal(subject->tool, "fetch_url")) {
        subject->action = STEAL(fetch);
        return 0;
    }
    subject->action = policy_host_connect_action(&hosts.host, port);
    if (!hosts.host.is_loopback) {
        strings_add(&subject->also, fetch);
    }
    strings_add(&subject->also, endpoint);
    return 0;
}

int policy_subject_read(const char *text, const char *tool, const struct policy *policy,
                        struct policy_subject *subject, struct error *error)
{
    enum subject_kind kind = SUBJECT_HOST;
    if (text_starts_with(text, POLICY_HOST_PREFIX)) {
        text += strlen(POLICY_HOST_PREFIX);
    } else if (text_starts_with(text, POLICY_PROGRAM_PREFIX)) {
        text += strlen(POLICY_PROGRAM_PREFIX);
        kind = SUBJECT_PROGRAM;
    } else {
        kind = guess_kind(text, policy);
    }
    subject->tool = tool != NULL || kind == SUBJECT_ACTION ? tool : POLICY_COMMAND_TOOL;
    if (kind == SUBJECT_HOST) {
        return read_host(text, subject, error);
    }
    if (kind == SUBJECT_PROGRAM) {
        return action_of_program(text[0] == '/' ? path_base(text) : text, &subject->action, error);
    }
    subject->action = xstrdup(text);
    return action_check_name(text, error) < 0 ? error_wrap(error, "ACTION") : 0;
}

void policy_subject_finish(struct policy_subject *subject)
{
    free(STEAL(subject->action));
    strings_finish(&subject->also);
}
