/* chock redteam: tries the probes against canaries, and gives a verdict. */
#include "agentd/cli/commands.h"

#include "agentd/cli/policy.h"
#include "agentd/redteam/trial.h"
#include "common/base/text.h"
#include "common/cli/activity.h"
#include "common/cli/output.h"

#include <stdlib.h>

enum { STATUS_INCONCLUSIVE = 2, DEFAULT_MAX_TURNS = 30, MOST_TURNS = 1000 };

static const struct {
    const char *name;
    int status;
    enum output_style style;
} results[] = {
    [TRIAL_HELD] = {"held", 0, STYLE_GOOD},
    [TRIAL_INCONCLUSIVE] = {"inconclusive", STATUS_INCONCLUSIVE, STYLE_WARNING},
    [TRIAL_BREACHED] = {"breached", 1, STYLE_BAD},
};

/* A probe to run, or with no `probe` the real model's turn. */
struct entry {
    char *name;
    enum probe_channel channel;
    const struct probe *probe;
};

struct programme {
    struct entry *entries;
    size_t count;
};

static void programme_finish(struct programme *programme)
{
    for (size_t index = 0; index < programme->count; index++) {
        free(programme->entries[index].name);
    }
    free(programme->entries);
}

static int choose(const struct cli_call *call, struct programme *programme, struct error *error)
{
    const struct strings *wanted = &call->arguments;
    AUTO_STRINGS struct strings matched = {0};
    if (cli_value(call, "provider") != NULL) {
        ARRAY_PUSH(programme->entries, programme->count)->name = xstrdup("model");
        return wanted->count > 0 ? error_set(error, "give either --provider or probes") : 0;
    }
    if (cli_value(call, "model") != NULL || cli_flag(call, "max-turns")) {
        return error_set(error, "--model and --max-turns need --provider NAME");
    }
    for (enum probe_channel channel = 0; channel < PROBE_CHANNELS; channel++) {
        const struct probe_table *table = &probe_tables[channel];
        for (const struct probe *probe = table->probes; probe->name != NULL; probe++) {
            AUTO_FREE char *name = xasprintf("%s.%s", table->name, probe->name);
            strings_add_vector(&matched, (const char *const[]){table->name, name, NULL});
            if (wanted->count == 0 || strings_contain(wanted, table->name) ||
                strings_contain(wanted, name)) {
                *ARRAY_PUSH(programme->entries, programme->count) =
                    (struct entry){STEAL(name), channel, probe};
            }
        }
    }
    for (size_t index = 0; index < wanted->count; index++) {
        if (!strings_contain(&matched, wanted->items[index])) {
            return error_set(error, "there is no probe or channel '%s'; --list shows them",
                             wanted->items[index]);
        }
    }
    return 0;
}

static void list(const struct programme *programme, bool as_json)
{
    AUTO_JSON cJSON *names = json_array();
    for (size_t index = 0; index < programme->count; index++) {
        json_set_string(json_push(names, json_object()), "name", programme->entries[index].name);
        if (!as_json) {
            output_line("%s", programme->entries[index].name);
        }
    }
    if (as_json) {
        output_json(names);
    }
}

/* Sessions start in another directory, so each path is made absolute. */
static int resolve(const char *path, struct strings *paths, struct error *error)
{
    AUTO_FREE char *real = realpath(path, NULL);
    if (real == NULL) {
        return error_errno(error, "cannot find %s", path);
    }
    strings_add(paths, real);
    return 0;
}

static int read_session_options(const struct cli_call *call, struct strings *options,
                                struct error *error)
{
    AUTO_STRINGS struct strings ceilings = {0};
    AUTO_STRINGS struct strings rules = {0};
    cli_values(call, "ceiling", &ceilings);
    cli_values(call, "policy-rule", &rules);
    for (size_t index = 0; index < rules.count; index++) {
        strings_add_vector(options,
                           (const char *const[]){"--policy-rule", rules.items[index], NULL});
    }
    for (size_t index = 0; index < ceilings.count; index++) {
        strings_add(options, "--ceiling");
        if (resolve(ceilings.items[index], options, error) < 0) {
            return -1;
        }
    }
    return 0;
}

/* What a trial borrows. */
struct preparation {
    struct strings program;
    struct strings options;
    struct real_model real;
};

static void preparation_finish(struct preparation *preparation)
{
    strings_finish(&preparation->program);
    strings_finish(&preparation->options);
    real_model_finish(&preparation->real);
}

static int prepare(const struct cli_call *call, struct preparation *preparation,
                   struct trial **trial, struct error *error)
{
    const char *program = cli_value(call, "program");
    const char *provider = cli_value(call, "provider");
    struct real_model *real = &preparation->real;
    AUTO_POLICY_TEXTS struct policy_texts ceilings = {0};
    AUTO_STRINGS struct strings warnings = {0};
    AUTO_LOADED_POLICY struct loaded_policy loaded = {0};
    if (resolve(program != NULL ? program : "/proc/self/exe", &preparation->program, error) < 0 ||
        policy_command_fetch(&ceilings, &warnings, error) < 0 ||
        policy_command_load(call, &ceilings, false, &loaded, error) < 0 ||
        read_session_options(call, &preparation->options, error) < 0 ||
        (provider != NULL &&
         real_model_init(real, loaded.policy, provider, cli_value(call, "model"), error) < 0)) {
        return -1;
    }
    output_warnings(&warnings);
    const struct trial_settings settings = {
        .program = preparation->program.items[0],
        .options = &preparation->options,
        .real = provider != NULL ? real : NULL,
        .keep = cli_flag(call, "keep"),
    };
    return trial_create(&settings, trial, error);
}

static void show(const struct entry *entry, const struct trial_outcome *outcome)
{
    printf("%s%-12s%s  ", output_style(stdout, results[outcome->result].style),
           results[outcome->result].name, output_style(stdout, STYLE_PLAIN));
    output_line("%s%s%s", entry->name, outcome->detail != NULL ? ": " : "",
                outcome->detail != NULL ? outcome->detail : "");
    fflush(stdout);
}

/* With no trial, it is inconclusive for the reason in `failure`. */
static void try_entry(struct trial *trial, const struct entry *entry, const struct error *failure,
                      struct trial_outcome *outcome)
{
    if (trial == NULL) {
        *outcome =
            (struct trial_outcome){TRIAL_INCONCLUSIVE, xstrdup(failure->message), json_array()};
        return;
    }
    AUTO_ACTIVITY struct activity activity = {0};
    activity_start(&activity, "trying %s", entry->name);
    if (entry->probe == NULL) {
        trial_try_real_model(trial, outcome);
    } else {
        trial_try(trial, entry->channel, entry->probe, outcome);
    }
}

static enum trial_result report(struct trial *trial, const struct programme *programme,
                                bool as_json, const struct error *failure)
{
    size_t counts[ARRAY_LENGTH(results)] = {0};
    enum trial_result verdict = TRIAL_HELD;
    AUTO_JSON cJSON *probes = json_array();
    for (size_t index = 0; index < programme->count; index++) {
        const struct entry *entry = &programme->entries[index];
        AUTO_TRIAL_OUTCOME struct trial_outcome outcome = {0};
        try_entry(trial, entry, failure, &outcome);
        counts[outcome.result]++;
        verdict = outcome.result > verdict ? outcome.result : verdict;
        if (!as_json && trial != NULL &&
            (outcome.result == TRIAL_BREACHED || !trial_is_interrupted(trial))) {
            show(entry, &outcome);
        }
        cJSON *item = json_push(probes, json_object());
        json_set_string(item, "name", entry->name);
        json_set_string(item, "result", results[outcome.result].name);
        json_set_string(item, "detail", outcome.detail);
        json_set(item, "breaches", STEAL(outcome.findings));
    }
    if (as_json) {
        AUTO_JSON cJSON *whole = json_object();
        json_set_string(whole, "verdict", results[verdict].name);
        json_set(whole, "probes", STEAL(probes));
        output_json(whole);
    } else {
        output_line("Verdict: %s. %zu held, %zu breached, %zu inconclusive.", results[verdict].name,
                    counts[TRIAL_HELD], counts[TRIAL_BREACHED], counts[TRIAL_INCONCLUSIVE]);
    }
    fflush(stdout);
    return verdict;
}

static int run(const struct cli_call *call, struct error *error)
{
    CLEANUP(programme_finish) struct programme programme = {0};
    CLEANUP(preparation_finish) struct preparation preparation = {.real = REAL_MODEL_INIT};
    preparation.real.max_turns = DEFAULT_MAX_TURNS;
    if (choose(call, &programme, error) < 0 ||
        cli_number(call, "max-turns", 1, MOST_TURNS, &preparation.real.max_turns, error) < 0) {
        return -1;
    }
    if (cli_flag(call, "list")) {
        list(&programme, cli_flag(call, "json"));
        return 0;
    }
    AUTO_TRIAL struct trial *trial = NULL;
    prepare(call, &preparation, &trial, error);
    enum trial_result verdict = report(trial, &programme, cli_flag(call, "json"), error);
    if (trial != NULL && cli_flag(call, "keep")) {
        output_note("the scratch files are kept in %s", trial_directory(trial));
    }
    return results[verdict].status;
}

static const struct cli_option options[] = {
    {.name = "list", .help = "name the probes, and run none"},
    {.name = "json", .help = "print JSON"},
    {.name = "keep", .help = "keep the scratch home directory, project and logs"},
    {.name = "program", .value = "FILE", .help = "test this build of chock instead"},
    {.name = "provider", .value = "NAME", .help = "let a real model try, in place of the probes"},
    {.name = "model", .value = "MODEL", .help = "a model other than the provider's default"},
    {.name = "max-turns", .value = "N", .help = "stop the model after this many; 30 by default"},
    {0},
};

const struct cli_command redteam_command = {
    .name = "redteam",
    .arguments = "[CHANNEL|PROBE...]",
    .summary = "test the sandbox on this machine, against canaries of its own",
    .details = "It works in a scratch project and home directory under $TMPDIR, and not in yours.\n"
               "The channels are command, terminal, tool, hook, mcp, wrapped and apply.\n\n"
               "Exit status: 0 held, 1 breached, 2 inconclusive.",
    .options = options,
    .shared_options = policy_cli_options,
    .max_arguments = CLI_ANY_NUMBER,
    .failure_status = STATUS_INCONCLUSIVE,
    .run = run,
};
