#include "agentd/state/egress_report.h"

#include "agentd/state/outbox.h"

#define REPORTS_HOLD                                                                         \
    "the release in force, chock-agentd's version and start time, and why the sandbox or a " \
    "release "                                                                               \
    "fails, if one does; the host name went at enrolment"
#define HEADS_HOLD "while a session runs, its id, the time, its number of events and their hash"
#define SEALS_HOLD                                                                            \
    "when a session ends, those and its user, project path, outcome, policy, models, cost, "  \
    "approvals, commit ids, and the names of the tools, programs, hosts and secrets that it " \
    "asked for; no prompt, code or command argument"
#define LOGS_HOLD                                                                              \
    "when a session ends, its whole log: command lines, URLs, and any prompts, replies, tool " \
    "calls and results, with the code in them"

static cJSON *add(cJSON *list, const char *what, const char *kind, const char *to,
                  const char *holds)
{
    cJSON *item = json_push(list, json_object());
    json_set_string(item, "what", what);
    json_set_string(item, "kind", kind);
    json_set_string(item, "to", to);
    json_set_string(item, "holds", holds);
    return item;
}

static void add_queue(cJSON *item, const char *directory, const char *name)
{
    AUTO_STRINGS struct strings entries = {0};
    json_set(item, "waiting", NULL);
    if (outbox_list(directory, name, &entries, &(struct error){0}) == 0) {
        json_set_integer(item, "waiting", (int64_t)entries.count);
    }
    AUTO_FREE char *problem = entries.count > 0 ? outbox_problem(directory, name) : NULL;
    json_set_string(item, "error", problem);
}

cJSON *egress_report_describe(const char *directory, const struct device_state *state)
{
    const struct policy_settings *settings = device_state_settings(state);
    const char *server = state->enrolled.address.url;
    cJSON *list = json_array();
    add(list, "reports", "server", server, REPORTS_HOLD);
    if (settings != NULL && settings->ship != POLICY_SHIP_NONE) {
        add(list, "heads", "server", server, HEADS_HOLD);
        add(list, "seals", "server", server, SEALS_HOLD);
    }
    AUTO_DESTINATIONS struct destinations destinations = {0};
    destinations_of(settings, &destinations);
    for (size_t index = 0; index < destinations.count; index++) {
        const struct policy_sink *sink = &destinations.items[index].sink;
        cJSON *item = sink->path == NULL ? add(list, "logs", "server", server, LOGS_HOLD)
                                         : add(list, "logs", policy_sink_names[sink->kind],
                                               sink->path, LOGS_HOLD "; and its seal");
        add_queue(item, directory, destinations.items[index].name);
    }
    return list;
}
