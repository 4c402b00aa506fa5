#include "agentd/session/main/doctor.h"

#include "common/cli/output.h"
#include "common/cli/table.h"
#include "sandbox/layer.h"
#include "sandbox/sandbox.h"

static const char without_cgroup[] = "no cgroup v2 is delegated: the memory limit is held by "
                                     "sampling, so a command can overshoot it";

struct findings {
    struct error failure;
    int landlock_abi;
    bool has_cgroup;
};

static int try_sandbox(struct findings *findings, struct error *error)
{
    AUTO_PLAN struct sandbox_plan plan = {.limits = {.processes = 16, .memory_bytes = 256 << 20}};
    AUTO_SANDBOX struct sandbox *sandbox = NULL;
    plan_add_system(&plan, "/home/" SANDBOX_USER_NAME);
    if (sandbox_create(&plan, &sandbox, error) < 0) {
        return -1;
    }
    findings->landlock_abi = sandbox_landlock_abi(sandbox);
    findings->has_cgroup = sandbox_has_cgroup(sandbox);

    AUTO_STRINGS struct strings argv = {0};
    strings_add_vector(&argv, (const char *const[]){"/bin/sh", "-c", "echo > /tmp/probe", NULL});
    struct sandbox_command command = {
        .argv = &argv,
        .environment = &(struct strings){0},
        .directory = "/",
        .streams = {-1, -1, -1},
        .timeout_ms = 10000,
    };
    struct sandbox_outcome outcome = {0};
    if (sandbox_run(sandbox, &command, &outcome, error) < 0) {
        return -1;
    }
    if (outcome.status != 0) {
        return error_set(error, "/bin/sh exited with %d in the sandbox", outcome.status);
    }
    return 0;
}

/* Only a command that ran proves a layer, so after a failure the others are unproven. */
static const char *state_of(const struct findings *findings, enum layer layer)
{
    if (!error_is_set(&findings->failure)) {
        return "ok";
    }
    return layer == layer_blamed(&findings->failure) ? "failed" : "unproven";
}

static void print_json(const struct findings *findings)
{
    bool ready = !error_is_set(&findings->failure);
    AUTO_JSON cJSON *report = json_object();
    json_set_bool(report, "ready", ready);
    cJSON *layers = json_set(report, "layers", json_array());
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        cJSON *item = json_push(layers, json_object());
        json_set_string(item, "name", layer_name(layer));
        json_set_string(item, "state", state_of(findings, layer));
    }
    json_set_integer(report, "landlock_abi", findings->landlock_abi);
    json_set_string(report, "limits", findings->has_cgroup ? "cgroup" : "rlimit");
    json_set_string(report, "error", ready ? NULL : findings->failure.message);
    output_json(report);
}

static void print_table(const struct findings *findings)
{
    bool ready = !error_is_set(&findings->failure);
    AUTO_TABLE struct table table;
    table_init(&table, (const char *const[]){"LAYER", "STATE", "DETAIL", NULL});
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
        table_add(&table, "%s", layer_title(layer));
        table_add(&table, "%s", state_of(findings, layer));
        if (ready && layer == LAYER_LANDLOCK) {
            table_add(&table, "ABI %d", findings->landlock_abi);
        } else if (ready && layer == LAYER_LIMITS) {
            table_add(&table, "%s", findings->has_cgroup ? "cgroup v2" : "rlimits and sampling");
        } else if (ready && layer == LAYER_USER) {
            table_add(&table, "calls run as uid %u", sandbox_identity().uid);
        } else {
            table_add(&table, "%s", "");
        }
    }
    table_print(&table);
    if (ready && !findings->has_cgroup) {
        output_note("%s", without_cgroup);
    }
    output_line("%s", ready ? "Ready." : "Not ready: no command will run.");
}

static int run(const struct cli_call *call, struct error *error)
{
    struct findings findings = {0};
    int result = try_sandbox(&findings, &findings.failure);
    (cli_flag(call, "json") ? print_json : print_table)(&findings);
    *error = findings.failure;
    return result;
}

const struct cli_command doctor_command = {DOCTOR_HELP, .run = run};
