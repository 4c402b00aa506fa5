/* `chock diff`: the work that a session kept. */
#include "agentd/cli/commands.h"

#include "agentd/session/apply/included_review.h"
#include "agentd/session/apply/kept_work.h"
#include "agentd/session/apply/review.h"
#include "common/base/text.h"
#include "common/cli/activity.h"
#include "common/cli/output.h"

#include <string.h>
#include <unistd.h>

static enum output_style line_style(const char *line)
{
    if (text_starts_with(line, "diff ")) {
        return STYLE_BOLD;
    }
    if (line[0] == '+' || line[0] == '-') {
        return line[0] == '+' ? STYLE_GOOD : STYLE_BAD;
    }
    return line[0] == '@' ? STYLE_DIM : STYLE_PLAIN;
}

static void print_safely(const struct buffer *patch)
{
    AUTO_BUFFER struct buffer safe = {0};
    text_append_safe(&safe, buffer_text(patch), patch->length, TEXT_MANY_LINES);
    for (const char *line = buffer_text(&safe); *line != '\0';) {
        size_t length = strcspn(line, "\n");
        printf("%s%.*s%s\n", output_style(stdout, line_style(line)), (int)length, line,
               output_style(stdout, STYLE_PLAIN));
        line += line[length] == '\n' ? length + 1 : length;
    }
}

/* Commits that cannot be replayed must not keep anyone from reading the files. */
static int make_patch(struct work *work, bool for_person, bool all_commits, struct buffer *patch,
                      struct error *error)
{
    AUTO_REPLAY struct replay replay = {0};
    if (work->record->git && replay_work(work, NULL, &replay, error) < 0) {
        if (all_commits) {
            return -1;
        }
        error_clear(error);
        replay_finish(&replay);
    }
    if (for_person || all_commits) {
        return review_diff(work, &replay, SIZE_MAX, patch, error);
    }
    REPLAY_FOR (part, &replay) {
        for (size_t index = 0; index < part->move_count; index++) {
            if (!part->moves[index].is_checked_out) {
                AUTO_FREE char *name = replay_name_move(part, &part->moves[index]);
                output_note("the session also changed %s. To see that, add --commits", name);
            }
        }
    }
    for (size_t index = 0; work_part(work, index) != NULL; index++) {
        const struct work *part = work_part(work, index);
        if (work_diff(part, part->before, part->after, GIT_ARGUMENTS("-p", "--binary"), patch,
                      error) < 0) {
            return -1;
        }
    }
    return 0;
}

static int print_patch(struct work *work, bool all_commits, struct error *error)
{
    AUTO_BUFFER struct buffer patch = {0};
    bool for_person = isatty(STDOUT_FILENO);
    if (make_patch(work, for_person, all_commits, &patch, error) < 0) {
        return -1;
    }
    activity_hide();
    if (for_person) {
        print_safely(&patch);
    } else {
        fwrite(buffer_text(&patch), 1, patch.length, stdout);
    }
    activity_reveal();
    for (size_t index = 0; index < work->left_behind.count; index++) {
        output_warning("not shown: %s", work->left_behind.items[index]);
    }
    return 0;
}

static int print_summary(struct work *work, const struct included *included, bool has_work,
                         struct error *error)
{
    AUTO_REPLAY struct replay replay = {0};
    AUTO_BUFFER struct buffer summary = {0};
    if (has_work && ((work->record->git && replay_work(work, NULL, &replay, error) < 0) ||
                     review_summary(work, &replay, &summary, error) < 0)) {
        return -1;
    }
    included_summarise(work, included, &summary);
    leftovers_summarise(work->workspace, &work->leftovers, &summary);
    activity_hide();
    fputs(buffer_text(&summary), stdout);
    activity_reveal();
    return 0;
}

static int print_leftovers(const struct work *work, const struct included *included,
                           struct error *error)
{
    AUTO_BUFFER struct buffer patch = {0};
    AUTO_STRINGS struct strings lines = {0};
    AUTO_FREE char *directory = getcwd(NULL, 0);
    if (included_diff(work, included, &patch, error) < 0) {
        return -1;
    }
    activity_hide();
    print_safely(&patch);
    activity_reveal();
    leftovers_announce(work->workspace, &work->leftovers, directory != NULL ? directory : "/",
                       &lines);
    for (size_t index = 0; index < lines.count; index++) {
        output_note("%s", lines.items[index]);
    }
    return 0;
}

static int show(const struct cli_call *call, const char *root, struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    AUTO_SESSION_RECORD struct session_record session = {0};
    AUTO_WORKSPACE struct workspace *workspace = NULL;
    AUTO_WORK struct work work = {0};
    AUTO_INCLUDED struct included included = {0};
    AUTO_STRINGS struct strings typed = {0};
    AUTO_STRINGS struct strings wanted = {0};
    cli_values(call, "include", &typed);
    if (included_resolve(root, &typed, &wanted, error) < 0 || host_place_find(&place, error) < 0 ||
        kept_find(&place, root, call->arguments.items[0], wanted.count > 0, &session, error) < 0 ||
        workspace_open(root, session.id, &workspace, error) < 0) {
        return -1;
    }
    int taken = work_take(workspace, &work, error);
    if (taken == 0 && work.leftovers.paths.count + work.leftovers.built.count == 0) {
        output_note("session %s changed nothing", session.id);
    }
    if (taken < 0 || included_choose(&work, &wanted, &included, error) < 0) {
        return -1;
    }
    if (cli_flag(call, "stat")) {
        return print_summary(&work, &included, taken > 0, error);
    }
    return taken > 0 && print_patch(&work, cli_flag(call, "commits"), error) < 0
               ? -1
               : print_leftovers(&work, &included, error);
}

static int run_diff(const struct cli_call *call, struct error *error)
{
    AUTO_FREE char *root = NULL;
    if (project_find_root(".", &root, error) < 0) {
        return -1;
    }
    return show(call, root, error) < 0 ? kept_advise_on_room(root, error) : 0;
}

const struct cli_command diff_command = {
    .name = "diff",
    .arguments = "ID",
    .summary = "show the work that a session kept",
    .details = KEPT_ID_DETAILS
    "\nThe change is measured from the files that the session started with. In a pipe\nit is an "
    "exact patch for 'git apply'; on a terminal, control characters are escaped.",
    .options =
        (const struct cli_option[]){
            {.name = "stat",
             .help = "show the commits, a diffstat and the files to read with care"},
            {.name = "commits",
             .help = "also show other branches, merges and earlier versions, as a terminal does"},
            {.name = "include",
             .value = "PATH",
             .help = "also show, for reading, this file or directory that was left behind",
             .repeats = true},
            {0},
        },
    .min_arguments = 1,
    .max_arguments = 1,
    .activity = "reading the work",
    .run = run_diff,
};
