#include "agentd/session/plan/named_addresses.h"

#include "agentd/session/plan/forbidden_addresses.h"
#include "common/base/text.h"

#include <arpa/inet.h>
#include <string.h>

bool ports_add(struct ports *ports, uint16_t port)
{
    for (size_t index = 0; index < ports->count; index++) {
        if (ports->items[index] == port) {
            return true;
        }
    }
    if (port == 0 || ports->count == NAMED_LIMIT) {
        return false;
    }
    ports->items[ports->count++] = port;
    return true;
}

/* `granting` leaves out the ceilings, which never grant. */
static void find_actions(const struct policy *policy, bool granting, struct strings *actions)
{
    for (size_t position = 0; position < policy_layer_count(policy); position++) {
        const struct policy_layer *layer = policy_layer_at(policy, position);
        for (size_t index = 0; index < layer->rule_count; index++) {
            const struct policy_rule *rule = &layer->rules[index];
            if (rule->action != NULL && rule->decision != POLICY_DENY &&
                text_starts_with(rule->action, "net.") &&
                !(granting && policy_layer_kind_caps(layer->kind))) {
                strings_add(actions, rule->action);
            }
        }
    }
}

void named_ports(const struct policy *policy, struct named_ports *ports)
{
    *ports = (struct named_ports){.remote = {{80, 443}, 2}};
    AUTO_STRINGS struct strings granted = {0};
    AUTO_STRINGS struct strings all = {0};
    find_actions(policy, true, &granted);
    find_actions(policy, false, &all);
    for (size_t index = 0; index < granted.count; index++) {
        const char *action = granted.items[index];
        if (text_starts_with(action, ACTION_LOCALHOST ".")) {
            ports_add(&ports->localhost, action_port(action));
        } else if (text_starts_with(action, ACTION_SERVE ".")) {
            ports_add(&ports->served, action_port(action));
        }
    }
    for (size_t index = 0; index < all.count; index++) {
        const char *action = all.items[index];
        if (text_starts_with(action, ACTION_CONNECT ".") &&
            !text_starts_with(action, ACTION_LOCALHOST ".")) {
            ports_add(&ports->remote, action_port(action));
        }
    }
}

void named_addresses(const struct policy *policy, struct strings *addresses)
{
    AUTO_STRINGS struct strings actions = {0};
    find_actions(policy, false, &actions);
    for (size_t index = 0; index < actions.count && addresses->count < NAMED_LIMIT; index++) {
        AUTO_STRINGS struct strings labels = {0};
        strings_split(&labels, actions.items[index], strlen(actions.items[index]), '.');
        if (!text_starts_with(actions.items[index], ACTION_CONNECT ".") || labels.count < 6) {
            continue;
        }
        char **label = labels.items;
        AUTO_FREE char *text = xasprintf("%s.%s.%s.%s", label[5], label[4], label[3], label[2]);
        struct sockaddr_in address = {.sin_family = AF_INET};
        if (inet_pton(AF_INET, text, &address.sin_addr) == 1 &&
            address_objection((const struct sockaddr *)&address, NULL) == NULL &&
            ntohl(address.sin_addr.s_addr) >> 28 != 0xF) {
            strings_add_unique(addresses, text);
        }
    }
}
