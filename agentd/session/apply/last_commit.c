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

int last_commit_check(struct last_commit *commit, struct session *session, const struct work *work,
                      const struct changes *changes, struct error *error)
{
    AUTO_FREE char *message = first_message(commit, work);
    struct hooks_request request = {"", changes, work->after, message};
    bool has_changed = commit->runs > 0 && !text_equal(commit->checked, work->after);
    commit->is_reformatted = commit->is_reformatted || has_changed;
    if (changes == NULL) {
        hooks_verdict_finish(&commit->verdict);
        return 0;
    }
    if (commit->runs > 0 && commit->verdict.rejection == NULL) {
        commit_hooks_remember(session, &request, &commit->verdict);
        return 0;
    }
    /* A formatter may fix the files and fail, so that a person adds them and commits again. */
    if (commit->runs > 0 && (!has_changed || commit->runs == MOST_RUNS)) {
        return 0;
    }
    hooks_verdict_finish(&commit->verdict);
    if (commit_hooks_run(session, &request, &commit->verdict, error) < 0) {
        return -1;
    }
    text_copy(commit->checked, sizeof(commit->checked), work->after);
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
    hooks_verdict_finish(&commit->verdict);
}
