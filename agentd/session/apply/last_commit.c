#include "agentd/session/apply/last_commit.h"

#include "agentd/protocol/commit_message.h"
#include "agentd/session/apply/wording.h"
#include "common/base/text.h"

#include <stdlib.h>

enum { MOST_RUNS = 2 };

void last_commit_set_message(struct last_commit *commit, const char *text)
{
    free(commit->typed);
    commit->typed = commit_message_clean(text);
    commit->runs = 0;
    hooks_verdict_finish(&commit->verdict);
}

static char *first_message(const struct last_commit *commit, const struct work *work)
{
    return commit->typed != NULL ? xstrdup(commit->typed)
                                 : xasprintf("Changes from session %s", work->record->session);
}

char *last_commit_message(const struct last_commit *commit, const struct work *work)
{
    return commit->verdict.message != NULL ? xstrdup(commit->verdict.message)
                                           : first_message(commit, work);
}

static void request_finish(struct hooks_request *request)
{
    free(request->commits);
    free(request->files);
    free(request->message);
}

static void list_commits(const struct replay *replay, struct hooks_request *request)
{
    struct buffer files = {0};
    REPLAY_FOR (part, replay) {
        const struct baseline *baseline = part->work->baseline;
        for (size_t index = 0; baseline->hooks != NULL && index < part->graph.count; index++) {
            const struct node *node = part->graph.nodes[index];
            if (node->is_live && node->kind == NODE_FILES) {
                *ARRAY_PUSH(request->commits, request->count) =
                    (struct hooked_commit){baseline, node->checkout->prefix, &node->own};
                buffer_append_text(&files, node->copy_tree);
            }
        }
    }
    request->files = buffer_steal(&files);
}

bool last_commit_check(struct last_commit *commit, struct session *session,
                       const struct replay *replay)
{
    CLEANUP(request_finish) struct hooks_request request = {0};
    if (replay->work != NULL) {
        list_commits(replay, &request);
        request.message = first_message(commit, replay->work);
    }
    bool has_changed = commit->runs > 0 && !text_equal(commit->checked, request.files);
    commit->is_reformatted = commit->is_reformatted || has_changed;
    if (request.count == 0) {
        hooks_verdict_finish(&commit->verdict);
        return false;
    }
    if (commit->runs > 0 && commit->verdict.rejection == NULL) {
        commit_hooks_remember(session, &request, &commit->verdict);
        return false;
    }
    /* A formatter may fix the files and fail, so that a person adds them and commits again. */
    if (commit->runs > 0 && (!has_changed || commit->runs == MOST_RUNS)) {
        return false;
    }
    hooks_verdict_finish(&commit->verdict);
    commit_hooks_run(session, &request, &commit->verdict);
    text_replace(&commit->checked, request.files);
    commit->runs += commit->verdict.ran;
    return commit->verdict.ran;
}

static void append_output(const struct last_commit *commit, struct buffer *out)
{
    const struct buffer *output = &commit->verdict.output;
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, buffer_text(output), output->length, '\n');
    wording_append_section(out, "The commit hooks said", &lines);
}

void last_commit_summarise(const struct last_commit *commit, struct buffer *out)
{
    if (commit->verdict.rejection != NULL) {
        append_output(commit, out);
    }
    if (commit->is_reformatted) {
        buffer_printf(out, "%sThe commit hooks changed files, and that is part of the work.\n",
                      out->length > 0 ? "\n" : "");
    }
}

int last_commit_refuse(const struct last_commit *commit, const struct work *work,
                       struct client_link *clients, struct error *error)
{
    AUTO_BUFFER struct buffer said = {0};
    append_output(commit, &said);
    if (said.length > 0) {
        client_link_note(clients, NOTE_PLAIN, "%.*s", (int)said.length - 1, said.data);
    }
    error_set(error,
              "%s. To take the change with no commit: chock apply %s --worktree. To give another "
              "message: chock apply %s --message TEXT",
              commit->verdict.rejection, work->record->session, work->record->session);
    return error_mark(error, ERROR_WORK_REFUSED);
}

void last_commit_finish(struct last_commit *commit)
{
    free(commit->typed);
    free(commit->checked);
    hooks_verdict_finish(&commit->verdict);
}
