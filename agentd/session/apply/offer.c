#include "agentd/session/apply/offer.h"

#include "agentd/session/apply/commits.h"
#include "agentd/session/apply/deliver.h"
#include "agentd/session/apply/inspect.h"
#include "agentd/session/apply/lfs.h"
#include "agentd/session/apply/review.h"
#include "common/base/encoding.h"
#include "common/base/text.h"
#include "common/evidence/events.h"
#include "common/history/session_id.h"

#include <stdlib.h>

enum { DIFF_LIMIT = 3 << 20, MOST_WARNINGS = 20 };

static const struct gate_choice worktree_choice[] = {
    {"worktree", "merge the change into your working files, and make no commit"},
    {0},
};

struct offer {
    struct delivery delivery;
    struct workspace *workspace;
    struct work work;
    struct replay replay;
    bool on_request; /* The user ran `chock apply`. */
    bool worktree;
    unsigned narrowings; /* The gate's, when the work was inspected. */
    bool refused;        /* By the gate or by inspection, as opposed to a fault. */
};

static void offer_finish(struct offer *offer)
{
    free(offer->delivery.obstacle);
    replay_finish(&offer->replay);
    work_finish(&offer->work);
}

static int record_refusal(struct offer *offer, struct error *error)
{
    AUTO_JSON cJSON *event = message_body(EVENT_APPLY);
    json_set_string(event, "result", "refused");
    json_set_string(event, "reason", error->message);
    offer->refused = recorder_link_append(offer->delivery.oversight.link, event, error) == 0;
    return -1;
}

static int inspect(struct offer *offer, struct strings *small, struct error *error)
{
    struct gate *gate = offer->delivery.oversight.gate;
    offer->narrowings = gate_narrowings(gate);
    AUTO_POLICY struct policy *policy = gate_copy_policy(gate);
    return inspect_work(&offer->work, &offer->replay, policy, small, error);
}

/* A ceiling that arrived while the question was open may protect more paths. */
static int inspect_again(struct offer *offer, struct error *error)
{
    AUTO_STRINGS struct strings small = {0};
    if (offer->narrowings == gate_narrowings(offer->delivery.oversight.gate) ||
        inspect(offer, &small, error) == 0) {
        return 0;
    }
    return error->kind == ERROR_WORK_REFUSED ? record_refusal(offer, error) : -1;
}

/* Returns 1 if there is work that may be asked about, and 0 if there is none. */
static int prepare(struct offer *offer, struct error *error)
{
    struct work *work = &offer->work;
    AUTO_STRINGS struct strings small = {0};
    int taken = work_take(offer->workspace, work, error);
    if (taken == 0) {
        return 0;
    }
    if (taken < 0 || (work->record->git && replay_work(work, &offer->replay, error) < 0) ||
        inspect(offer, &small, error) < 0 ||
        (work->record->git && lfs_collect(work, &small, error) < 0)) {
        return error->kind == ERROR_WORK_REFUSED ? record_refusal(offer, error) : -1;
    }
    if (work->changes.count == 0 && offer->replay.count == 0) {
        return 0;
    }
    if (!work->record->git) {
        return 1;
    }
    return deliver_find_obstacle(work, &offer->replay, &offer->delivery.obstacle, error) < 0 ? -1
                                                                                             : 1;
}

static char *describe_effect(const struct offer *offer)
{
    const struct record *record = offer->work.record;
    if (offer->worktree || !record->git) {
        return xstrdup("writing these changes into your working files");
    }
    if (offer->delivery.obstacle != NULL) {
        return xasprintf("putting these commits at refs/chock/%s only, since %s", record->session,
                         offer->delivery.obstacle);
    }
    return xasprintf("putting these commits at refs/chock/%s, to integrate into %s",
                     record->session, record->branch + sizeof("refs/heads"));
}

static int ask(struct offer *offer, struct permit **permit, struct error *error)
{
    AUTO_BUFFER struct buffer summary = {0};
    AUTO_BUFFER struct buffer diff = {0};
    AUTO_FREE char *effect = describe_effect(offer);
    AUTO_JSON cJSON *binds = NULL;
    if ((offer->work.record->git && !offer->worktree &&
         commits_describe(&offer->work, &offer->replay, &binds, error) < 0) ||
        review_summary(&offer->work, &offer->replay, &summary, error) < 0 ||
        review_diff(&offer->work, DIFF_LIMIT, &diff, error) < 0) {
        return -1;
    }
    struct gate_request request = {
        .action = ACTION_APPLY,
        .tool = offer->delivery.asker.tool,
        .model = offer->delivery.asker.model,
        .subject = effect,
        .summary = buffer_text(&summary),
        .details = buffer_text(&diff),
        .choices = offer->delivery.obstacle != NULL && !offer->worktree ? worktree_choice : NULL,
        .object = offer->work.after,
        .binds = binds,
        .once_only = true,
        .answered_by_flag = offer->delivery.yes,
    };
    return gate_pass(offer->delivery.oversight.gate, &request, permit, error);
}

/* Returns 1 if the copy holds nothing more that is worth keeping. */
static int make_offer(struct offer *offer, struct error *error)
{
    struct client_link *clients = offer->delivery.oversight.clients;
    const struct work *work = &offer->work;
    int found = prepare(offer, error);
    if (found == 0 && offer->on_request) {
        client_link_note(clients, NOTE_PLAIN, "session %s left nothing to apply",
                         work->record->session);
    }
    if (found <= 0) {
        return found < 0 ? -1 : 1;
    }
    if (work->record->git && offer->replay.count == 0 && !offer->worktree) {
        client_link_note(
            clients, NOTE_PLAIN,
            "the session only took back changes that you had not committed. To do the same "
            "here: chock apply %s --worktree",
            work->record->session);
        return 0;
    }
    AUTO_PERMIT struct permit *permit = NULL;
    if (ask(offer, &permit, error) < 0 || inspect_again(offer, error) < 0) {
        return -1;
    }
    offer->delivery.permit = permit;
    return offer->worktree || !work->record->git || permit_choice(permit) != NULL
               ? deliver_files(&offer->delivery, error)
               : deliver_commits(&offer->delivery, error);
}

/* As apply_request. `request` is that of `chock apply`, or NULL. */
static int run_offer(struct session *session, const struct start_request *request,
                     const struct policy_key *asker, enum apply_result *result, struct error *error)
{
    CLEANUP(offer_finish)
    struct offer offer = {.workspace = session->workspace,
                          .on_request = request != NULL,
                          .worktree = request != NULL && request->worktree};
    offer.delivery = (struct delivery){
        .oversight = session->oversight,
        .work = &offer.work,
        .replay = &offer.replay,
        .yes = request != NULL && request->yes,
        .asker = *asker,
    };
    int finished = make_offer(&offer, error);
    if (finished < 0) {
        *result = APPLY_REFUSED;
        return offer.refused || gate_refused(error) ? 0 : -1;
    }
    *result = finished > 0 && offer.delivery.permit == NULL ? APPLY_NOTHING : APPLY_PARTLY;
    const struct strings *left = &offer.work.left_behind;
    for (size_t index = 0; index < left->count && index < MOST_WARNINGS; index++) {
        AUTO_FREE char *what = text_safe(left->items[index]);
        client_link_note(session->oversight.clients, NOTE_WARNING, "this cannot come back: %s",
                         what);
    }
    if (left->count > MOST_WARNINGS) {
        client_link_note(session->oversight.clients, NOTE_WARNING, "nor can %zu more",
                         left->count - MOST_WARNINGS);
    }
    if (left->count > 0) {
        AUTO_FREE char *tree = store_path(workspace_store(session->workspace), STORE_TREE);
        client_link_note(session->oversight.clients, NOTE_PLAIN,
                         "the copy is kept in %s. Read files there, but run "
                         "nothing, not even git",
                         tree);
    } else if (finished > 0) {
        workspace_discard(session->workspace);
        *result = *result == APPLY_PARTLY ? APPLY_WHOLLY : APPLY_NOTHING;
    }
    return 0;
}

int apply_request(struct session *session, const struct policy_key *asker,
                  enum apply_result *result, struct error *error)
{
    *result = APPLY_NOTHING;
    return workspace_record(session->workspace)->read_only
               ? 0
               : run_offer(session, NULL, asker, result, error);
}

/* Work that inspection refused would only be refused again. */
static void tell_kept(struct client_link *clients, const char *session, bool for_good)
{
    if (for_good) {
        client_link_note(clients, NOTE_PLAIN,
                         "the work is kept. To take any of it by hand, start from: chock diff %s",
                         session);
    } else {
        client_link_note(
            clients, NOTE_PLAIN,
            "the work is kept. Read it with 'chock diff %s', and land it with 'chock apply %s'",
            session, session);
    }
}

int apply_offer(struct session *session, struct error *error)
{
    const struct record *record = workspace_record(session->workspace);
    enum apply_result result = APPLY_NOTHING;
    int status = apply_request(session, &(struct policy_key){0}, &result, error);
    bool for_good = status == 0 && result == APPLY_REFUSED && !gate_refused(error);
    if (status == 0 && result == APPLY_REFUSED) {
        AUTO_FREE char *reason = text_safe(error->message);
        client_link_note(session->oversight.clients, NOTE_PLAIN, "not applied: %s", reason);
        error_clear(error);
    }
    if (status < 0 || result == APPLY_REFUSED) {
        tell_kept(session->oversight.clients, record->session, for_good);
    }
    return status;
}

int apply_run(struct session *session, struct error *error)
{
    const char *id = session->start.kept_session;
    const char *head = session->start.kept_head;
    if (!session_id_is_valid(id) || !hex_is_valid(head, 64)) {
        return error_set(error, "the request names no sealed session to apply");
    }
    AUTO_JSON cJSON *start = session_start_event(session);
    cJSON *parent = json_set(start, "parent", json_object());
    json_set_string(parent, "session", id);
    json_set_string(parent, "head", head);
    json_set_string(parent, "relation", "apply");
    if (workspace_open(session->root, id, &session->workspace, error) < 0 ||
        session_begin(session, start, error) < 0) {
        return -1;
    }
    enum apply_result result = APPLY_NOTHING;
    if (run_offer(session, &session->start, &(struct policy_key){0}, &result, error) < 0) {
        return -1;
    }
    if (result == APPLY_REFUSED && !client_link_is_cancelled(session->oversight.clients)) {
        session->outcome = "refused";
    }
    return result == APPLY_REFUSED ? APPLY_STATUS_REFUSED : 0;
}
