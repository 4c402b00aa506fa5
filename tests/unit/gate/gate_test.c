/* The gate and its permits, with a real recorder and a client that nobody attends. */
#include "agentd/host/recorder/session_requests.h"
#include "agentd/session/agent/tools.h"
#include "agentd/session/apply/land.h"
#include "agentd/session/net/outbound_route.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/base/text.h"
#include "common/evidence/log.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4, DECISIONS = 200 };

struct rig {
    char directory[32];
    struct signer *signer;
    struct session_info info;
    int recorder_ends[2];
    int client_ends[2];
    pthread_t recorder;
    struct recorder_link *link;
    struct client_link *clients;
    struct gate *gate;
};

static void *record(void *argument)
{
    struct rig *rig = argument;
    struct recorder_device device = {
        .directory = rig->directory, .signer = rig->signer, .id = "device", .custody = "user"};
    recorder_serve(rig->recorder_ends[0], &device, &rig->info, &(struct error){0});
    return NULL;
}

static cJSON *start_event(void)
{
    cJSON *start = message_body("session.start");
    json_set_string(start, "project", "/project");
    return start;
}

static int set_up(void **state)
{
    struct error error = {0};
    struct rig *rig = xmalloc(sizeof(*rig));
    *rig = (struct rig){.directory = "/tmp/chock-gate-XXXXXX", .info.user = xstrdup("user")};
    assert_non_null(mkdtemp(rig->directory));
    AUTO_FREE char *key = path_join(rig->directory, "key");
    AUTO_JSON cJSON *start = start_event();
    AUTO_POLICY struct policy *policy = policy_create();
    assert_ok(signer_load_or_create(key, &rig->signer, &error));
    assert_ok(channel_pair(rig->recorder_ends, &error));
    assert_ok(channel_pair(rig->client_ends, &error));
    assert_int_equal(pthread_create(&rig->recorder, NULL, record, rig), 0);
    assert_ok(recorder_link_create(rig->recorder_ends[1], &rig->link, &error));
    assert_ok(recorder_link_append(rig->link, start, &error));
    struct client_link_settings settings = {.client = rig->client_ends[0], .recorder = -1};
    assert_ok(client_link_create(&settings, &rig->clients, &error));
    rig->gate = gate_create(policy, rig->directory, rig->link, rig->clients);
    *state = rig;
    return 0;
}

static int tear_down(void **state)
{
    AUTO_FREE struct rig *rig = *state;
    gate_destroy(rig->gate);
    client_link_destroy(rig->clients);
    recorder_link_destroy(rig->link);
    pthread_join(rig->recorder, NULL);
    fd_close(&rig->recorder_ends[0]);
    fd_close(&rig->client_ends[0]);
    fd_close(&rig->client_ends[1]);
    session_info_finish(&rig->info);
    signer_release(&rig->signer);
    return tree_remove(rig->directory, &(struct error){0});
}

static int narrow(struct gate *gate, enum policy_layer_kind kind, const char *rule,
                  struct error *error)
{
    AUTO_STRINGS struct strings rules = {0};
    AUTO_LAYER struct policy_layer *layer = NULL;
    AUTO_JSON cJSON *event = message_body("promise");
    strings_add(&rules, rule);
    return policy_layer_from_rules(kind, "test", &rules, &layer, error) < 0
               ? -1
               : gate_narrow(gate, layer, event, error);
}

static int pass(struct gate *gate, struct error *error)
{
    AUTO_PERMIT struct permit *permit = NULL;
    return gate_pass(gate, &(struct gate_request){.action = "call.glob"}, &permit, error);
}

static _Atomic int passes_made;

static void *pass_until_refused(void *gate)
{
    while (pass(gate, &(struct error){0}) == 0) {
        passes_made++;
    }
    return NULL;
}

static int check_order(void *context, const cJSON *event, struct error *error)
{
    bool *narrowed = context;
    *narrowed = *narrowed || text_equal(json_string(event, "type"), "promise");
    bool wrong = text_equal(json_string(event, "type"), "decision") &&
                 json_is_true(event, "permitted") == *narrowed;
    return wrong ? error_set(error, "a decision is on the wrong side of the promise") : 0;
}

static void assert_in_order(const struct recorder_link *link)
{
    struct error error = {0};
    bool narrowed = false;
    AUTO_CLOSE int log = open(recorder_link_info(link)->log_path, O_RDONLY | O_CLOEXEC);
    assert_ok(
        log_scan(log, &(struct log_scan){.visit = check_order, .context = &narrowed}, &error));
    assert_true(narrowed);
}

#define WITH_RIG(test) TEST_WITH(test, set_up, tear_down)

WITH_RIG(no_thread_or_child_is_permitted_after_a_promise)
{
    struct rig *rig = *state;
    struct error error = {0};
    struct recorder_link *link = NULL;
    AUTO_JSON cJSON *start = start_event();
    assert_ok(recorder_link_open_child(rig->link, start, &link, &error));
    struct gate *child = gate_create_child(rig->gate, POLICY_MAIN_AGENT, link);
    pthread_t threads[THREADS];
    for (size_t index = 0; index < THREADS; index++) {
        struct gate *gate = index % 2 == 0 ? rig->gate : child;
        assert_int_equal(pthread_create(&threads[index], NULL, pass_until_refused, gate), 0);
    }
    while (passes_made < DECISIONS) {
        sched_yield();
    }
    assert_ok(narrow(rig->gate, POLICY_LAYER_PROMISE, "call.*=deny", &error));
    for (size_t index = 0; index < THREADS; index++) {
        pthread_join(threads[index], NULL);
    }
    assert_in_order(rig->link);
    assert_in_order(link);
    gate_destroy(child);
    recorder_link_destroy(link);
}

static cJSON *approve_too_late(void *gate, const cJSON *question)
{
    (void)question;
    cJSON *review = json_object();
    json_set_bool(review, "approved",
                  narrow(gate, POLICY_LAYER_PROMISE, "call.glob=deny", &(struct error){0}) == 0);
    return review;
}

WITH_RIG(a_yes_does_not_outlast_the_policy_that_asked_for_it)
{
    struct rig *rig = *state;
    struct error error = {0};
    assert_ok(narrow(rig->gate, POLICY_LAYER_PROMISE, "call.glob=agent_review", &error));
    assert_fails(pass(rig->gate, &error), "no reviewer");
    gate_set_agent(rig->gate, &(struct gate_agent){approve_too_late, NULL, rig->gate});
    assert_fails(pass(rig->gate, &error), "is denied");
    assert_true(gate_refused(&error));
}

WITH_RIG(a_layer_that_could_grant_is_refused)
{
    struct rig *rig = *state;
    struct error error = {0};
    assert_fails(narrow(rig->gate, POLICY_LAYER_FLAGS, "git.push=allow", &error), "widen");
    assert_ok(narrow(rig->gate, POLICY_LAYER_PROMISE, "git.push=allow", &error));
    struct policy_key key = {.action = "git.push"};
    assert_int_equal(gate_foresee(rig->gate, &key).decision, POLICY_ASK);
}

WITH_RIG(a_ceiling_is_seen_without_the_promises)
{
    struct rig *rig = *state;
    struct error error = {0};
    assert_ok(narrow(rig->gate, POLICY_LAYER_PROMISE, "call.glob=deny", &error));
    assert_ok(narrow(rig->gate, POLICY_LAYER_ORG, "call.grep=deny", &error));
    AUTO_POLICY struct policy *policy = gate_copy_unpromised_policy(rig->gate);
    assert_int_equal(policy_decide(policy, &(struct policy_key){.action = "call.glob"}).decision,
                     POLICY_ALLOW);
    assert_int_equal(policy_decide(policy, &(struct policy_key){.action = "call.grep"}).decision,
                     POLICY_DENY);
}

/* Each effect gets nothing to work with, so one that went past its check would crash or say else.
 */
static int attempt(const char *action, const struct permit *permit, struct error *error)
{
    if (text_equal(action, "exec.path.true")) {
        AUTO_STRINGS struct strings argv = {0};
        strings_add(&argv, "this");
        struct call call = {.command = &(struct sandbox_command){.argv = &argv},
                            .action = (char[]){"exec.path.true"}};
        return call_start(&call, permit, error);
    }
    if (text_equal(action, "mcp.a.network")) {
        struct relay_settings settings = {.confinement = &(struct session_confinement){0},
                                          .granted_by = action,
                                          .permit = permit};
        return relay_create(&settings, NULL, error);
    }
    if (text_starts_with(action, "net.")) {
        return outbound_route_find(permit, action, &(struct host_port){{.name = "127.0.0.1"}, 1},
                                   NULL, error);
    }
    if (text_equal(action, ACTION_APPLY)) {
        return land_apply(&(struct land_permits){.apply = permit}, NULL,
                          &(struct land_plan){.approved = "this"}, error);
    }
    AUTO_JSON cJSON *arguments = json_object();
    json_set_string(arguments, "task", "this");
    struct tool_use use = {.agent = &(struct agent){.depth = 0},
                           .arguments = arguments,
                           .subject = "this",
                           .permit = permit};
    return tools_find(action + strlen("call."))->run(&use, error);
}

static struct permit *permit_for(struct gate *gate, const char *action, const char *subject)
{
    struct error error = {0};
    struct permit *permit = NULL;
    struct gate_request request = {.action = action, .subject = subject, .answered_by_flag = true};
    assert_ok(gate_pass(gate, &request, &permit, &error));
    return permit;
}

WITH_RIG(an_effect_refuses_a_permit_for_another_action_or_subject)
{
    static const char *const actions[] = {
        "exec.path.true", "mcp.a.network",      "net.connect.localhost.1",
        ACTION_APPLY,     "call.read_output",   "call.stop_command",
        "call.ask_user",  "call.restrict_self", "call.spawn_agent",
    };
    struct rig *rig = *state;
    struct error error = {0};
    AUTO_PERMIT struct permit *other_action = permit_for(rig->gate, "call.glob", "this");
    for (size_t index = 0; index < ARRAY_LENGTH(actions); index++) {
        AUTO_PERMIT struct permit *other_subject = permit_for(rig->gate, actions[index], "that");
        assert_ok(permit_require(other_subject, actions[index], "that", &error));
        assert_fails(attempt(actions[index], NULL, &error), "no permit for");
        assert_fails(attempt(actions[index], other_action, &error), "no permit for");
        assert_fails(attempt(actions[index], other_subject, &error), "for something else");
    }
    /* In a repository, branches and working files take both permits. */
    AUTO_PERMIT struct permit *apply = permit_for(rig->gate, ACTION_APPLY, "this");
    AUTO_PERMIT struct permit *other = permit_for(rig->gate, ACTION_INTEGRATE, "that");
    struct work work = {.record = &(struct record){.git = true}};
    AUTO_LAND_PLAN struct land_plan files = {.approved = "this"};
    AUTO_LAND_PLAN struct land_plan branch = {.approved = "this"};
    land_plan_repository(&files, "", "")->files_after[0] = '1';
    land_add_move(land_plan_repository(&branch, "", ""), "refs/heads/main", "", "1");
    struct land_permits permits = {.apply = apply};
    assert_fails(land_apply(&permits, &work, &files, &error), "no permit for");
    assert_fails(land_apply(&permits, &work, &branch, &error), "no permit for");
    permits.integrate = other;
    assert_fails(land_apply(&permits, &work, &branch, &error), "for something else");
}
