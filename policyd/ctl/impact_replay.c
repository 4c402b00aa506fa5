#include "policyd/ctl/impact_replay.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/evidence/seal.h"
#include "common/policy/action.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct replay {
    const struct tuf_ceilings *draft;
    struct policy_layer **layers; /* One for each ceiling of the draft. */
    struct strings published;     /* The groups that have one. */
    cJSON *sessions;
    struct strings projects;
    struct strings hosts;
    int64_t replayed;
    int64_t incomplete;
    char first_received[CLOCK_TEXT_SIZE];
};

static void replay_finish(struct replay *replay)
{
    for (size_t index = 0; index < replay->draft->count; index++) {
        policy_layer_release(&replay->layers[index]);
    }
    free(replay->layers);
    strings_finish(&replay->published);
    json_release(&replay->sessions);
    strings_finish(&replay->projects);
    strings_finish(&replay->hosts);
}

/* "git.example.com" for net.connect.com.example.git.443. */
static void note_host(struct replay *replay, const char *action)
{
    bool has_port = action_has_host_and_port(action);
    if (!has_port && !text_starts_with(action, "net.fetch.")) {
        return;
    }
    AUTO_STRINGS struct strings labels = {0};
    AUTO_BUFFER struct buffer host = {0};
    strings_split(&labels, action, strlen(action), '.');
    for (size_t index = labels.count - (has_port ? 1 : 0); index > 2; index--) {
        buffer_printf(&host, "%s%s", host.length > 0 ? "." : "", labels.items[index - 1]);
    }
    strings_add_unique(&replay->hosts, buffer_text(&host));
}

/* A seal does not say who granted an action, so only the caps can be replayed. */
static enum policy_decision cap_of(const struct policy *policy, const struct policy_key *key)
{
    size_t count = 0;
    AUTO_FREE struct policy_answer *answers = policy_explain(policy, key, &count);
    enum policy_decision cap = POLICY_ALLOW;
    for (size_t index = 0; index < count; index++) {
        if (answers[index].rule != NULL && policy_layer_kind_caps(answers[index].layer->kind)) {
            cap = policy_decision_combine(cap, answers[index].rule->decision);
        }
    }
    return cap;
}

static void replay_decision(struct replay *replay, const struct policy *policy,
                            const cJSON *counted, cJSON *affected)
{
    struct policy_key key = {json_string(counted, "action"), json_string(counted, "tool"),
                             json_string(counted, "model"), json_string(counted, "agent_kind")};
    enum policy_decision was = POLICY_DENY;
    struct error unknown = {0};
    if (key.action == NULL || !json_is_true(counted, "permitted") ||
        policy_decision_parse(json_string_or(counted, "decision", ""), &was, &unknown) < 0) {
        return;
    }
    enum policy_decision now = policy_decision_combine(was, cap_of(policy, &key));
    if (now != was) {
        cJSON *entry = json_push(affected, json_copy(counted));
        json_set_string(entry, "draft", policy_decision_name(now));
        note_host(replay, key.action);
    }
}

static int replay_seal(struct replay *replay, const cJSON *item, struct error *error)
{
    const char *envelope = json_string_or(item, "envelope", "");
    AUTO_STRINGS struct strings groups = {0};
    AUTO_SEAL struct seal seal = {0};
    AUTO_POLICY struct policy *policy = policy_create();
    if (json_need_strings(item, "groups", &groups, error) < 0 ||
        seal_peek(envelope, strlen(envelope), &seal, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < replay->draft->count; index++) {
        if (tuf_ceiling_binds(&replay->draft->items[index], &groups, &replay->published) &&
            policy_add(policy, replay->layers[index], error) < 0) {
            return -1;
        }
    }
    replay->replayed++;
    replay->incomplete += json_integer(json_get(seal.predicate, "omitted"), "decisions", 0) > 0;
    AUTO_JSON cJSON *affected = json_array();
    const cJSON *decisions = json_get(seal.predicate, "decisions");
    JSON_FOR (counted, decisions) {
        replay_decision(replay, policy, counted, affected);
    }
    if (affected->child != NULL) {
        cJSON *session = json_push(replay->sessions, json_object());
        json_set_string(session, "id", seal.session);
        json_set_string(session, "device", seal.device);
        json_set_string(session, "owner", json_string(item, "owner"));
        json_set_string(session, "project", seal.project);
        json_set(session, "decisions", STEAL(affected));
        strings_add_unique(&replay->projects, seal.project);
    }
    return 0;
}

/* A page at a time, since a fleet's seals need not fit in memory. */
/* Seals are numbered without gaps, and the cursor after the newest is its number. */
static int count_seals(const struct api *api, int64_t *count, struct error *error)
{
    AUTO_JSON cJSON *page = NULL;
    if (api_call(api, "/v1/sessions?order=newest&limit=1", NULL, &page, error) < 0) {
        return -1;
    }
    *count = json_integer(page, "next", 0);
    return 0;
}

static int replay_pages(struct replay *replay, const struct api *api, const char *since,
                        int64_t skipped, struct error *error)
{
    for (int64_t after = -1, next = skipped; next > after;) {
        after = next;
        AUTO_FREE char *target = xasprintf("/v1/seals?since=%s&after=%" PRId64, since, after);
        AUTO_JSON cJSON *page = NULL;
        cJSON *items = NULL;
        if (api_call(api, target, NULL, &page, error) < 0 ||
            json_need_array(page, "items", &items, error) < 0) {
            return -1;
        }
        if (after == skipped) {
            text_copy(replay->first_received, sizeof(replay->first_received),
                      json_string_or(items->child, "received", since));
        }
        JSON_FOR (item, items) {
            if (replay_seal(replay, item, error) < 0) {
                return -1;
            }
        }
        next = json_integer(page, "next", 0);
    }
    return 0;
}

int impact_replay_run(const struct api *api, const struct tuf_ceilings *draft, const char *period,
                      int64_t most, cJSON **impact, struct error *error)
{
    int64_t period_ms = 0;
    if (!clock_parse_duration(period, &period_ms)) {
        return error_set(error, "--since takes a duration such as 12h or 30d, not '%s'", period);
    }
    char since[CLOCK_TEXT_SIZE];
    int64_t now_ms = clock_now_ms();
    clock_format(period_ms < now_ms ? now_ms - period_ms : 0, since);
    CLEANUP(replay_finish)
    struct replay replay = {
        .draft = draft,
        .layers = xcalloc(draft->count, sizeof(struct policy_layer *)),
        .sessions = json_array(),
    };
    tuf_ceilings_groups(draft, &replay.published);
    for (size_t index = 0; index < draft->count; index++) {
        if (tuf_ceiling_parse(&draft->items[index], &replay.layers[index], error) < 0) {
            return -1;
        }
    }
    int64_t stored = 0;
    if ((most != 0 && count_seals(api, &stored, error) < 0) ||
        replay_pages(&replay, api, since, stored > most ? stored - most : 0, error) < 0) {
        return -1;
    }
    strings_sort(&replay.projects);
    strings_sort(&replay.hosts);
    *impact = json_object();
    json_set_string(*impact, "since", stored > most ? replay.first_received : since);
    json_set_integer(*impact, "replayed", replay.replayed);
    json_set_integer(*impact, "incomplete", replay.incomplete);
    json_set(*impact, "sessions", STEAL(replay.sessions));
    json_set_strings(*impact, "projects", &replay.projects);
    json_set_strings(*impact, "hosts", &replay.hosts);
    return 0;
}

static void print_list(const cJSON *list, const char *kind, int limit, change_review_printer *print)
{
    const cJSON *item = list->child;
    for (int shown = 0; item != NULL && shown < limit; shown++, item = item->next) {
        if (cJSON_IsString(item)) {
            print("  %-7s  %s", kind, item->valuestring);
            continue;
        }
        const cJSON *decisions = json_get(item, "decisions");
        JSON_FOR (each, decisions) {
            print("  %-7s  %s  %s: %s -> %s", kind, json_string(item, "id"),
                  json_string(each, "action"), json_string(each, "decision"),
                  json_string(each, "draft"));
        }
    }
    if (item != NULL) {
        print("  and %d more, which 'chockctl impact' lists", cJSON_GetArraySize(list) - limit);
    }
}

void impact_replay_print(const cJSON *impact, int limit, change_review_printer *print)
{
    print("The draft would have blocked or questioned %d of %" PRId64 " sessions since %s.",
          cJSON_GetArraySize(json_get(impact, "sessions")), json_integer(impact, "replayed", 0),
          json_string(impact, "since"));
    print_list(json_get(impact, "projects"), "project", limit, print);
    print_list(json_get(impact, "hosts"), "host", limit, print);
    print_list(json_get(impact, "sessions"), "session", limit, print);
    if (json_integer(impact, "incomplete", 0) > 0) {
        print("%" PRId64 " seals were too full to count every decision.",
              json_integer(impact, "incomplete", 0));
    }
}
