#include "agentd/session/apply/deliver.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/session/apply/apply_log.h"
#include "agentd/session/apply/commits.h"
#include "agentd/session/apply/files.h"
#include "agentd/session/apply/included_review.h"
#include "agentd/session/apply/land.h"
#include "agentd/session/apply/wording.h"
#include "agentd/session/workspace/repository.h"
#include "common/base/text.h"
#include "common/evidence/events.h"

#include <stdlib.h>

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
    included_record(landing->integrate != NULL ? delivery->included : NULL, event);
    if (commits_name_change(delivery->work, delivery->replay->base_tree, tree, event, error) < 0 ||
        commits_write(delivery->work, delivery->replay, delivery->oversight.link,
                      landing->mode == POLICY_APPLY_SQUASH, landing->tip,
                      json_set(event, "commits", json_array()), error) < 0) {
        return -1;
    }
    return apply_log_intent(delivery->oversight.link, event, error);
}

static void tell_integrated(const struct delivery *delivery, const struct landing *landing)
{
    const struct record *record = delivery->work->record;
    struct client_link *clients = delivery->oversight.clients;
    AUTO_FREE char *branch = wording_quote(record->branch);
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
        AUTO_FREE char *paths = wording_name_some(&delivery->replay->taken_back);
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
    if (delivery->included->count > 0) {
        client_link_note(clients, NOTE_PLAIN, "the included files were not written either");
    }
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

static int check_branch(const struct work *work, const struct replay *replay, char **obstacle,
                        struct error *error)
{
    AUTO_LAND_PLAN struct land_plan plan = {0};
    struct error found = {0};
    land_add_move(land_plan_repository(&plan, "", work->quarantine), work->record->branch,
                  work->record->start.head, replay_tree(replay));
    if (land_check(work, &plan, &found) == 0) {
        return 0;
    }
    if (found.kind != ERROR_MOVED && found.kind != ERROR_IN_THE_WAY) {
        *error = found;
        return -1;
    }
    *obstacle =
        text_safe(found.kind == ERROR_MOVED ? "your branch has moved since the session began"
                                            : found.message);
    return 0;
}

int deliver_find_obstacle(const struct work *work, const struct replay *replay, char **obstacle,
                          struct error *error)
{
    AUTO_GIT struct git real = {0};
    AUTO_FREE char *branch = NULL;
    git_init_real(&real, work->record->root);
    if (repository_read_head(&real, (char[GIT_ID_SIZE]){0}, &branch, error) < 0) {
        return -1;
    }
    if (!text_equal(replay->head_tree, replay->base_tree)) {
        *obstacle = xstrdup("the session changed lines that you had not committed");
    } else if (branch == NULL) {
        *obstacle = xstrdup("no branch is checked out");
    } else if (!text_equal(branch, work->record->branch)) {
        *obstacle = xstrdup("another branch is checked out now");
    }
    return *obstacle != NULL ? 0 : check_branch(work, replay, obstacle, error);
}

static int land(const struct delivery *delivery, const struct landing *landing, int lock,
                struct error *error)
{
    const struct work *work = delivery->work;
    AUTO_GIT struct git real = {0};
    AUTO_LAND_PLAN struct land_plan plan = {.approved = work->after};
    struct land_repository *repository = land_plan_repository(&plan, "", work->quarantine);
    char earlier[GIT_ID_SIZE] = "";
    git_init_real(&real, work->record->root);
    git_run_for_id(&real, GIT_ARGUMENTS("rev-parse", "-q", "--verify", landing->ref), NULL, earlier,
                   &(struct error){0});
    land_add_move(repository, landing->ref, earlier, landing->tip);
    if (landing->integrate != NULL) {
        plan.included = delivery->included;
        land_add_move(repository, work->record->branch, work->record->start.head, landing->tip);
    }
    return land_apply(&(struct land_permits){delivery->permit, landing->integrate, lock,
                                             delivery->oversight.clients},
                      work, &plan, error);
}

int deliver_commits(const struct delivery *delivery, struct error *error)
{
    CLEANUP(landing_finish) struct landing landing = {0};
    if (decide(delivery, &landing, error) < 0) {
        return -1;
    }
    AUTO_CLOSE int lock = land_lock(delivery->work, delivery->oversight.clients, error);
    if (lock < 0 ||
        (landing.integrate != NULL &&
         deliver_find_obstacle(delivery->work, delivery->replay, &landing.reason, error) < 0)) {
        return -1;
    }
    if (landing.reason != NULL) {
        permit_release(&landing.integrate);
    }
    if (write_commits(delivery, &landing, error) < 0) {
        return -1;
    }
    if (land(delivery, &landing, lock, error) < 0) {
        return apply_log_failure(delivery->oversight.link, error);
    }
    bool integrated = landing.reason == NULL;
    if (integrated) {
        tell_integrated(delivery, &landing);
    } else {
        tell_left_at_ref(delivery, &landing);
    }
    if (apply_log_end(delivery->oversight.link, integrated ? "integrated" : "ref", landing.reason,
                      error) < 0) {
        return -1;
    }
    return integrated && delivery->replay->taken_back.count == 0;
}

int deliver_files(const struct delivery *delivery, struct error *error)
{
    struct files_request request = {
        .oversight = delivery->oversight,
        .work = delivery->work,
        .approved = delivery->work->after,
        .permit = delivery->permit,
        .yes = delivery->yes,
        .asker = delivery->asker,
        .included = delivery->included,
    };
    return files_deliver(&request, error);
}
