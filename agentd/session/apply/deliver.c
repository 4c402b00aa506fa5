#include "agentd/session/apply/deliver.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/session/apply/commits.h"
#include "agentd/session/apply/files.h"
#include "agentd/session/apply/land.h"
#include "common/base/text.h"
#include "common/evidence/events.h"

#include <stdlib.h>

enum { MOST_NAMED = 10 };

/* What is decided about the commits before any is written. */
struct landing {
    enum policy_apply_mode mode;
    struct permit *integrate; /* NULL if the work stays at the ref, and then `reason` says why. */
    char *reason;
    char *ref;
    char tip[GIT_ID_SIZE];
};

static void landing_finish(struct landing *landing)
{
    permit_release(&landing->integrate);
    free(landing->reason);
    free(landing->ref);
}

static char *name_some(const struct strings *paths)
{
    AUTO_STRINGS struct strings names = {0};
    for (size_t index = 0; index < paths->count && index < MOST_NAMED; index++) {
        AUTO_FREE char *name = text_safe(paths->items[index]);
        strings_add(&names, name);
    }
    if (paths->count > MOST_NAMED) {
        strings_addf(&names, "and %zu more", paths->count - MOST_NAMED);
    }
    return strings_join(&names, ", ");
}

static char *shell_quote(const char *text)
{
    struct buffer quoted = {0};
    buffer_append_byte(&quoted, '\'');
    for (; *text != '\0'; text++) {
        buffer_append(&quoted, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    }
    buffer_append_byte(&quoted, '\'');
    return buffer_steal(&quoted);
}

/* "apply" says what is about to be done, and must be durable first. "apply.end" says what was. */
static int record_intent(const struct delivery *delivery, const cJSON *event, struct error *error)
{
    struct recorder_link *link = delivery->oversight.link;
    return recorder_link_append(link, event, error) < 0 ? -1 : recorder_link_sync(link, error);
}

static int record_end(const struct delivery *delivery, const char *result, const char *reason,
                      struct error *error)
{
    AUTO_JSON cJSON *event = message_body(EVENT_APPLY_END);
    json_set_string(event, "result", result);
    json_set_string(event, "reason", reason);
    return recorder_link_append(delivery->oversight.link, event, error);
}

static int record_failure(const struct delivery *delivery, const struct error *failure)
{
    record_end(delivery, "failed", failure->message, &(struct error){0});
    return -1;
}

static int pass_integrate(const struct delivery *delivery, const char *subject,
                          struct permit **permit, struct error *error)
{
    struct gate_request request = {
        .action = ACTION_INTEGRATE,
        .tool = delivery->asker.tool,
        .model = delivery->asker.model,
        .subject = subject,
        .object = delivery->work->after,
        .once_only = true,
        .answered_by_flag = delivery->yes,
    };
    return gate_pass(delivery->oversight.gate, &request, permit, error);
}

/* The gate has permitted it already: this only asks how, and no leaves the work at the ref. */
static void ask_mode(const struct delivery *delivery, struct landing *landing)
{
    struct client_link_answer answer = {.word = ANSWER_YES};
    if (!delivery->yes) {
        AUTO_JSON cJSON *question = message_body(MESSAGE_QUESTION);
        json_set_string(question, "action", ACTION_INTEGRATE);
        json_set_string(question, "subject", "moving your branch forward to the approved commits");
        json_set_string(question, "reason", "the project's apply mode is .ask");
        json_set_bool(question, "once_only", true);
        json_set_string(json_set(question, "choices", json_object()), "one",
                        "squash them into one commit");
        answer = client_link_ask(delivery->oversight.clients, question);
    }
    if (text_equal(answer.word, "one") || text_equal(answer.word, ANSWER_YES)) {
        landing->mode = text_equal(answer.word, "one") ? POLICY_APPLY_SQUASH : POLICY_APPLY_MERGE;
    } else {
        permit_release(&landing->integrate);
        landing->reason = xstrdup("the apply mode is .ask, and nobody chose to integrate it");
    }
}

static int decide(const struct delivery *delivery, struct landing *landing, struct error *error)
{
    AUTO_POLICY struct policy *policy = gate_copy_policy(delivery->oversight.gate);
    landing->mode = policy_settings(policy)->apply_mode;
    landing->ref = xasprintf("refs/chock/%s", delivery->work->record->session);
    if (delivery->obstacle != NULL) {
        landing->reason = xstrdup(delivery->obstacle);
        return 0;
    }
    if (pass_integrate(delivery, "moving your branch forward to the approved commits",
                       &landing->integrate, error) < 0) {
        if (!gate_refused(error) || client_link_is_cancelled(delivery->oversight.clients)) {
            return -1;
        }
        landing->reason = text_safe(error->message);
        error_clear(error);
    } else if (landing->mode == POLICY_APPLY_ASK) {
        ask_mode(delivery, landing);
    }
    return 0;
}

static int write_commits(const struct delivery *delivery, struct landing *landing,
                         struct error *error)
{
    const char *tree = replay_tree(delivery->replay);
    AUTO_JSON cJSON *event = message_body(EVENT_APPLY);
    json_set_string(event, "tree", tree);
    json_set_string(event, "ref", landing->ref);
    json_set_string(event, "mode", policy_apply_names[landing->mode]);
    json_set_string(event, "result", landing->integrate != NULL ? "integrated" : "ref");
    if (commits_name_change(delivery->work, delivery->replay->base_tree, tree, event, error) < 0 ||
        commits_write(delivery->work, delivery->replay, delivery->oversight.link,
                      landing->mode == POLICY_APPLY_SQUASH, landing->tip,
                      json_set(event, "commits", json_array()), error) < 0) {
        return -1;
    }
    return record_intent(delivery, event, error);
}

static void tell_integrated(const struct delivery *delivery, const struct landing *landing)
{
    const struct record *record = delivery->work->record;
    struct client_link *clients = delivery->oversight.clients;
    AUTO_FREE char *branch = shell_quote(record->branch);
    client_link_note(clients, NOTE_PLAIN, "applied: %s is now at %.12s, as is %s",
                     record->branch + sizeof("refs/heads"), landing->tip, landing->ref);
    if (record->start.head[0] != '\0') {
        client_link_note(clients, NOTE_PLAIN,
                         "to undo it: git reset --keep %.12s && git update-ref -d %s",
                         record->start.head, landing->ref);
    } else {
        client_link_note(clients, NOTE_PLAIN,
                         "to undo it: git read-tree -m -u HEAD %s && git update-ref -d %s && git "
                         "update-ref -d %s",
                         delivery->replay->head_tree, branch, landing->ref);
    }
    if (delivery->replay->taken_back.count > 0) {
        AUTO_FREE char *paths = name_some(&delivery->replay->taken_back);
        client_link_note(
            clients, NOTE_PLAIN,
            "the session also took back your uncommitted changes to %s. To do the same "
            "here: chock apply %s --worktree",
            paths, record->session);
    }
}

static void tell_left_at_ref(const struct delivery *delivery, const struct landing *landing)
{
    const struct record *record = delivery->work->record;
    struct client_link *clients = delivery->oversight.clients;
    const char *ref = landing->ref;
    client_link_note(clients, NOTE_PLAIN, "the work is at %s, and not in your branch: %s", ref,
                     landing->reason);
    bool replays = landing->mode == POLICY_APPLY_REBASE || landing->mode == POLICY_APPLY_SQUASH;
    bool overlaps = delivery->replay->overlap.count > delivery->replay->taken_back.count;
    const char *when = overlaps ? "once your own changes are committed, " : "";
    if (replays && record->start.head[0] != '\0') {
        /* A commit that holds the developer's work comes first, and is left out. */
        bool has_theirs = !text_equal(delivery->replay->head_tree, delivery->replay->base_tree);
        size_t count = landing->mode == POLICY_APPLY_SQUASH ? 1 : delivery->replay->count;
        AUTO_FREE char *from =
            has_theirs ? xasprintf("%s~%zu", ref, count) : xasprintf("%.12s", record->start.head);
        client_link_note(clients, NOTE_PLAIN, "%sto take it: git cherry-pick %s..%s", when, from,
                         ref);
    } else {
        client_link_note(clients, NOTE_PLAIN, "%sto take it: git merge %s", when, ref);
    }
    if (delivery->obstacle != NULL || landing->integrate != NULL) {
        client_link_note(clients, NOTE_PLAIN,
                         "to merge it into your working files: chock apply %s --worktree",
                         record->session);
    }
    client_link_note(clients, NOTE_PLAIN, "to undo it: git update-ref -d %s", ref);
}

int deliver_commits(const struct delivery *delivery, struct error *error)
{
    CLEANUP(landing_finish) struct landing landing = {0};
    if (decide(delivery, &landing, error) < 0 || write_commits(delivery, &landing, error) < 0) {
        return -1;
    }
    if (land_ref(delivery->permit, delivery->work, landing.tip, landing.ref, error) < 0) {
        return record_failure(delivery, error);
    }
    struct error conflict = {0};
    if (landing.integrate != NULL &&
        land_integrate(landing.integrate, delivery->work, landing.tip, &conflict) < 0) {
        landing.reason = text_safe(conflict.message);
    }
    bool integrated = landing.reason == NULL;
    if (integrated) {
        tell_integrated(delivery, &landing);
    } else {
        tell_left_at_ref(delivery, &landing);
    }
    if (record_end(delivery, integrated ? "integrated" : "ref", landing.reason, error) < 0) {
        return -1;
    }
    return integrated && delivery->replay->taken_back.count == 0;
}

static int write_files(const struct delivery *delivery, const struct permit *integrate,
                       const struct files_plan *plan, struct error *error)
{
    const struct work *work = delivery->work;
    AUTO_FREE char *undo = store_undo_path(workspace_store(work->workspace),
                                           recorder_link_info(delivery->oversight.link)->session);
    AUTO_JSON cJSON *event = message_body(EVENT_APPLY);
    json_set_string(event, "tree", work->after);
    json_set_string(event, "ref", NULL);
    json_set_string(event, "mode", "worktree");
    json_set_string(event, "result", "written");
    json_set(event, "commits", json_array());
    if (commits_name_change(work, plan->present, plan->target, event, error) < 0 ||
        record_intent(delivery, event, error) < 0) {
        return -1;
    }
    if (files_write(delivery->permit, integrate, work, plan, undo, error) < 0) {
        return record_failure(delivery, error);
    }
    AUTO_FREE char *root = shell_quote(work->record->root);
    AUTO_FREE char *patch = shell_quote(undo);
    struct client_link *clients = delivery->oversight.clients;
    client_link_note(clients, NOTE_PLAIN, "applied to your working files");
    client_link_note(clients, NOTE_PLAIN, "to undo it: git -C %s apply -R --whitespace=nowarn %s",
                     root, patch);
    return record_end(delivery, "written", NULL, error);
}

int deliver_files(const struct delivery *delivery, struct error *error)
{
    const struct work *work = delivery->work;
    struct client_link *clients = delivery->oversight.clients;
    AUTO_PERMIT struct permit *integrate = NULL;
    AUTO_FILES_PLAN struct files_plan plan = {0};
    /* A policy that keeps work at the ref keeps it out of the working files too. */
    if ((work->record->git &&
         pass_integrate(delivery, "writing the approved change into your working files", &integrate,
                        error) < 0) ||
        files_plan(work, &plan, error) < 0) {
        return -1;
    }
    AUTO_FREE char *conflicts = name_some(&plan.conflicts);
    bool has_effect = !text_equal(plan.present, plan.target);
    if (plan.conflicts.count > 0 && (work->record->git || !has_effect)) {
        return error_set(error,
                         "nothing was written, because you have since changed %s. To merge "
                         "by hand, start from: chock diff %s",
                         conflicts, work->record->session);
    }
    if (!has_effect && plan.submodules.count == 0) {
        client_link_note(clients, NOTE_PLAIN, "your working files already hold this work");
    } else if (has_effect && write_files(delivery, integrate, &plan, error) < 0) {
        return -1;
    }
    if (plan.conflicts.count > 0) {
        client_link_note(clients, NOTE_WARNING,
                         "not written, because you have since changed them: %s. To "
                         "merge by hand, start from: chock diff %s",
                         conflicts, work->record->session);
    }
    if (plan.submodules.count > 0) {
        AUTO_FREE char *submodules = name_some(&plan.submodules);
        client_link_note(
            clients, NOTE_WARNING,
            "not written, because only a commit can change a submodule: %s. The work is "
            "kept: chock diff %s",
            submodules, work->record->session);
    }
    return plan.conflicts.count + plan.submodules.count == 0;
}
