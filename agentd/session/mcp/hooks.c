#include "agentd/session/mcp/hooks.h"

#include "agentd/session/mcp/child.h"
#include "common/base/text.h"
#include "common/evidence/events.h"
#include "common/policy/action.h"

#include <stdlib.h>

enum {
    USUAL_TIMEOUT_MS = 60000,
    OUTPUT_LIMIT = 16 << 10,
    REFUSAL_OUTPUT_LIMIT = 1024, /* A refusal must fit an error, so longer output is a note. */
};

static const char *const event_names[] = {
    [POLICY_HOOK_SESSION_START] = "session.start",
    [POLICY_HOOK_SESSION_END] = "session.end",
    [POLICY_HOOK_TOOL_BEFORE] = "tool.before",
    [POLICY_HOOK_TOOL_AFTER] = "tool.after",
};

struct hook_run {
    const struct oversight *oversight;
    const struct session_confinement *confinement;
    const struct hook_trigger *trigger;
    const struct policy_hook *hook;
    bool started;
    char *failure; /* NULL if it ran and exited 0. */
    struct buffer output;
};

static void hook_run_finish(struct hook_run *run)
{
    free(run->failure);
    buffer_finish(&run->output);
}

static const char *input_value(const struct hook_run *run, const char *name)
{
    if (text_equal(name, "trigger")) {
        return event_names[run->trigger->event];
    }
    if (text_equal(name, "session")) {
        return recorder_link_info(run->oversight->link)->session;
    }
    const char *value = text_equal(name, "tool") ? run->trigger->tool : run->trigger->action;
    return value != NULL ? value : "";
}

/* Reads to the end. Output past the limit is dropped, and does not hold the hook up. */
static void collect(struct hook_run *run, struct child *child)
{
    struct buffer *output = child_output(child);
    bool is_cut = false;
    while (!client_link_is_cancelled(run->oversight->clients) && child_pump(child)) {
        is_cut |= output->length > OUTPUT_LIMIT;
        buffer_truncate(output, OUTPUT_LIMIT);
    }
    child_stop(child, 0);
    while (output->length > 0 && output->data[output->length - 1] == '\n') {
        buffer_truncate(output, output->length - 1);
    }
    text_append_safe(&run->output, buffer_text(output), output->length, TEXT_MANY_LINES);
    if (is_cut) {
        buffer_printf(&run->output, "\n[Cut after %d bytes.]", OUTPUT_LIMIT);
    }
}

static void execute(struct hook_run *run)
{
    const struct policy_hook *hook = run->hook;
    const struct hook_trigger *trigger = run->trigger;
    AUTO_STRINGS struct strings argv = {0};
    strings_add_vector(&argv, strings_vector(&hook->run));
    for (size_t index = 0; index < hook->inputs.count; index++) {
        strings_addf(&argv, "--%s", hook->inputs.items[index]);
        strings_add(&argv, input_value(run, hook->inputs.items[index]));
    }
    struct child_settings settings = {
        .call = {.oversight = *run->oversight,
                 .confinement = run->confinement,
                 .tool = HOOK_TOOL,
                 .model = trigger->model,
                 .agent_kind = trigger->agent_kind},
        .argv = &argv,
        .timeout_ms = hook->timeout_ms != 0 ? hook->timeout_ms : USUAL_TIMEOUT_MS,
        .is_trusted = hook->output == POLICY_HOOK_REFUSE,
        .merge_errors = true,
    };
    AUTO_CHILD struct child *child = NULL;
    struct error error = {0};
    if (child_start(&settings, &child, &error) < 0) {
        run->failure = xasprintf("it could not run: %s", error.message);
        return;
    }
    run->started = true;
    AUTO_FREE char *input =
        trigger->arguments != NULL ? json_print(trigger->arguments) : xstrdup("{}");
    buffer_printf(child_input(child), "%s\n", input);
    child_end_input(child);
    collect(run, child);
    if (child_status(child) != 0) {
        run->failure = child_describe_ending(child);
    }
}

static void add_note(const struct hook_run *run, struct hook_verdict *verdict)
{
    struct buffer note = {0};
    if (verdict->note != NULL) {
        buffer_printf(&note, "%s\n", verdict->note);
    }
    if (run->failure != NULL) {
        buffer_printf(&note, "The hook %s failed (%s).", run->hook->name, run->failure);
    } else {
        buffer_printf(&note, "The hook %s says:", run->hook->name);
    }
    if (run->output.length > 0) {
        buffer_printf(&note, "\n%s", run->output.data);
    }
    free(verdict->note);
    verdict->note = buffer_steal(&note);
}

/* Adds this run to the verdict, and returns what the log calls its result. */
static const char *judge(const struct hook_run *run, struct hook_verdict *verdict)
{
    const struct policy_hook *hook = run->hook;
    if (hook->output == POLICY_HOOK_REFUSE && run->failure != NULL) {
        bool is_long = run->output.length > REFUSAL_OUTPUT_LIMIT;
        const char *output = is_long ? "" : buffer_text(&run->output);
        verdict->refusal = xasprintf("The hook %s refused this (%s).%s%s", hook->name, run->failure,
                                     output[0] != '\0' ? "\n" : "", output);
        if (is_long) {
            add_note(run, verdict);
        }
        return "refused";
    }
    if (!run->started && !client_link_is_cancelled(run->oversight->clients)) {
        client_link_note(run->oversight->clients, NOTE_WARNING, "the hook %s: %s", hook->name,
                         run->failure);
    }
    if (hook->output == POLICY_HOOK_NOTE && (run->failure != NULL || run->output.length > 0)) {
        add_note(run, verdict);
    }
    return run->failure != NULL ? "failed" : "passed";
}

static int record(const struct hook_run *run, const char *result, struct error *error)
{
    AUTO_JSON cJSON *event = message_body(EVENT_HOOK);
    json_set_string(event, "name", run->hook->name);
    json_set_string(event, "on", event_names[run->trigger->event]);
    json_set_string(event, "tool", run->trigger->tool);
    json_set_string(event, "result", result);
    if (run->failure != NULL) {
        json_set_string(event, "failure", run->failure);
    }
    if (run->hook->output != POLICY_HOOK_IGNORE) {
        json_set_string(event, "output", buffer_text(&run->output));
    }
    return recorder_link_append(run->oversight->link, event, error);
}

/* A hook may name the action instead, which is how one pattern covers an MCP server's tools. */
static bool applies(const struct policy_hook *hook, const struct hook_trigger *trigger)
{
    if (hook->on != trigger->event ||
        (trigger->only_refusing && hook->output != POLICY_HOOK_REFUSE)) {
        return false;
    }
    return hook->tool == NULL || text_equal(hook->tool, trigger->tool) ||
           (trigger->action != NULL && action_matches(hook->tool, trigger->action)) ||
           (trigger->git_action != NULL && action_matches(hook->tool, trigger->git_action));
}

int hooks_run(const struct oversight *oversight, const struct session_confinement *confinement,
              const struct hook_trigger *trigger, struct hook_verdict *verdict, struct error *error)
{
    const struct policy_project *project = policy_project(confinement->built_under);
    AUTO_HOOK_VERDICT struct hook_verdict reached = {0};
    for (size_t index = 0; index < project->hook_count && reached.refusal == NULL; index++) {
        const struct policy_hook *hook = &project->hooks[index];
        if (!applies(hook, trigger)) {
            continue;
        }
        CLEANUP(hook_run_finish)
        struct hook_run run = {
            .oversight = oversight, .confinement = confinement, .trigger = trigger, .hook = hook};
        execute(&run);
        if (record(&run, judge(&run, &reached), error) < 0) {
            return -1;
        }
    }
    *verdict = reached;
    reached = (struct hook_verdict){0};
    return 0;
}

void hook_verdict_finish(struct hook_verdict *verdict)
{
    free(STEAL(verdict->refusal));
    free(STEAL(verdict->note));
}
