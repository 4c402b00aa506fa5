#include "agentd/session/apply/review.h"

#include "agentd/protocol/commit_message.h"
#include "agentd/session/apply/moves.h"
#include "agentd/session/apply/risks.h"
#include "common/base/text.h"

#include <string.h>

enum { MOST_LINES = 40, MOST_DIFFSTATS = 10, SUBJECT_WIDTH = 100, LINE_WIDTH = 300 };

static void append_lines(struct buffer *out, const char *heading, const struct strings *lines,
                         size_t most)
{
    if (lines->count > 0) {
        buffer_printf(out, "%s%s:\n", out->length > 0 ? "\n" : "", heading);
    }
    for (size_t index = 0; index < lines->count && index < most; index++) {
        AUTO_FREE char *safe = text_safe(lines->items[index]);
        AUTO_FREE char *line = commit_message_abridge(safe, LINE_WIDTH);
        buffer_printf(out, "  %s\n", line);
    }
    if (lines->count > most) {
        buffer_printf(out, "  and %zu more\n", lines->count - most);
    }
}

static void append_section(struct buffer *out, const char *heading, const struct strings *lines)
{
    append_lines(out, heading, lines, MOST_LINES);
}

/* How many known commits a ref gains, or with `is_lost` loses. */
static size_t count_known(struct replay *part, const struct ref_move *move, bool is_lost)
{
    AUTO_STRINGS struct strings bases = {0};
    AUTO_STRINGS struct strings lines = {0};
    AUTO_BUFFER struct buffer range = {0};
    graph_bases(&part->graph, move->tip, &bases);
    git_append_list(&range, is_lost ? "^" : "", &bases, '\n');
    buffer_printf(&range, "%s%s\n", is_lost ? "" : "^", move->before_commit);
    uint64_t count = 0;
    if ((is_lost || bases.count > 1 || !strings_contain(&bases, move->before_commit)) &&
        git_run_for_list(&part->work->real, GIT_ARGUMENTS("rev-list", "--count", "--stdin"), &range,
                         '\n', &lines, &(struct error){0}) == 0 &&
        lines.count == 1) {
        text_parse_unsigned(lines.items[0], SIZE_MAX, &count);
    }
    return count;
}

static void add_count(struct strings *parts, size_t count, const char *before, const char *after)
{
    if (count > 0) {
        strings_addf(parts, "%s%zu%s%s", before, count, count == 1 ? " commit" : " commits", after);
    }
}

static char *describe_move(struct replay *part, const struct ref_move *move)
{
    AUTO_STRINGS struct strings parts = {0};
    AUTO_NODES struct nodes found = {0};
    const struct node *base = node_base(move->tip);
    bool is_new = move->before[0] == '\0';
    size_t fresh = 0;
    graph_walk(&part->graph, move->tip, &found);
    for (size_t index = 0; index < found.count; index++) {
        fresh += found.items[index]->is_live ? 1 : 0;
    }
    if (move->name == NULL) {
        strings_add(&parts, "kept at a ref under refs/chock");
    } else if (is_new || move->rewrites) {
        strings_add(&parts, is_new ? "new" : move_is_tag(move) ? "MOVED" : "REWRITTEN");
    }
    if ((is_new || move_is_tag(move)) && base != NULL) {
        strings_addf(&parts, "%s %.12s", fresh > 0 ? "from" : "at", base->landed);
    }
    add_count(&parts, fresh, "", " of the session's");
    if (!is_new && !move_is_tag(move)) {
        add_count(&parts, count_known(part, move, false), "", " that you already have");
        add_count(&parts, move->rewrites ? count_known(part, move, true) : 0, "drops ", "");
    }
    if (move->is_grafted) {
        strings_add(&parts, "on top of what you have committed since");
    }
    if (move->concludes) {
        strings_addf(&parts, "finishes your %s", part->work->baseline->operation.name);
    }
    if (move->annotation != NULL) {
        AUTO_FREE char *subject = commit_message_subject(move->annotation, SUBJECT_WIDTH);
        strings_addf(&parts, "\"%s\"", subject);
    }
    AUTO_FREE char *name = replay_name_move(part, move);
    AUTO_FREE char *text = strings_join(&parts, ", ");
    return xasprintf("%s: %s", name, text);
}

static void describe_commit(const struct replay *replay, const struct replay *part,
                            const struct node *node, struct strings *lines)
{
    const char *prefix = part->work->prefix;
    const char *message = node->message != NULL ? node->message : replay->message;
    const char *author = node->author != NULL ? node->author : "";
    AUTO_FREE char *subject = message != NULL ? commit_message_subject(message, SUBJECT_WIDTH)
                                              : xstrdup("(changes that were not committed)");
    strings_addf(lines, "%s%s%s%s%.*s%s%s", prefix, prefix[0] != '\0' ? ": " : "",
                 node->parent_count > 1 ? "[merge] " : "", author[0] != '\0' ? "[as " : "",
                 author[0] != '\0' ? (int)strcspn(author, "<") - 1 : 0, author,
                 author[0] != '\0' ? "] " : "", subject);
}

void review_list_notes(const struct replay *replay, struct strings *notes)
{
    static const char advice[] = "If the session fetched commits, fetching them first keeps their "
                                 "ids and authors";
    size_t foreign = 0;
    size_t changed = 0;
    REPLAY_FOR (part, replay) {
        for (size_t index = 0; index < part->graph.count; index++) {
            const struct node *node = part->graph.nodes[index];
            if (node->is_live && node->kind == NODE_AGENT) {
                foreign += node->is_foreign ? 1 : 0;
                changed += node->lost_author && !node->is_foreign ? 1 : 0;
            }
        }
        if (part->graph.is_collapsed) {
            strings_addf(notes, "there are more than %d commits, so each branch gets one. %s",
                         WORK_MAX_COMMITS, advice);
        }
    }
    AUTO_FREE char *lacked = xasprintf(" by others that your repository lacks. %s", advice);
    add_count(notes, foreign, "the agent becomes the author of ", lacked);
    add_count(notes, changed, "the agent becomes the author of ",
              " whose change is not the one that the named author made");
}

/* Every ref is listed, however many there are. */
static void append_history(struct buffer *out, const struct replay *replay)
{
    AUTO_STRINGS struct strings moves = {0};
    AUTO_STRINGS struct strings commits = {0};
    AUTO_STRINGS struct strings notes = {0};
    AUTO_STRINGS struct strings followed = {0};
    REPLAY_FOR (part, replay) {
        strings_add_vector(&followed, strings_vector(&part->followed));
        for (size_t index = 0; index < part->move_count; index++) {
            AUTO_FREE char *line = describe_move(part, &part->moves[index]);
            strings_add(&moves, line);
        }
        for (size_t index = 0; index < part->graph.count; index++) {
            if (part->graph.nodes[index]->is_live) {
                describe_commit(replay, part, part->graph.nodes[index], &commits);
            }
        }
    }
    review_list_notes(replay, &notes);
    append_lines(out, "Branches and tags", &moves, moves.count);
    append_section(out, "Commits", &commits);
    append_section(out, "Note", &notes);
    strings_sort_unique(&followed);
    append_lines(out, "You have renamed these, so their changes land under the new name", &followed,
                 followed.count);
}

static char *name_view(const struct diff_view *view)
{
    static const char *const forms[][2] = {
        [VIEW_FILES] = {"Files", ""},
        [VIEW_MOVE] = {"Files on ", ""},
        [VIEW_MERGE] = {"What the merge \"", "\" changes beyond its parents"},
        [VIEW_COMMIT] = {"The commit \"", "\", which has versions that later commits replace"},
    };
    const char *prefix = view->kind != VIEW_MOVE ? view->work->prefix : "";
    AUTO_FREE char *name =
        xasprintf("%s%s%s%s%s", forms[view->kind][0], view->title != NULL ? view->title : "",
                  forms[view->kind][1], prefix[0] != '\0' ? " in " : "", prefix);
    return text_safe(name);
}

static int append_diffstat(struct buffer *out, const struct diff_view *view, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *most = xasprintf("--stat-count=%d", MOST_LINES);
    if (work_diff(view->work, view->before, view->after, GIT_ARGUMENTS("-M", "--stat=70", most),
                  &text, error) < 0) {
        return -1;
    }
    AUTO_STRINGS struct strings lines = {0};
    AUTO_FREE char *name = name_view(view);
    strings_split(&lines, buffer_text(&text), text.length, '\n');
    if (lines.count > 0) {
        buffer_printf(out, "%s%s:\n", out->length > 0 ? "\n" : "", name);
    }
    for (size_t index = 0; index < lines.count; index++) {
        AUTO_FREE char *safe = text_safe(lines.items[index]);
        buffer_printf(out, " %s\n", safe);
    }
    return 0;
}

static int append_diffstats(struct buffer *out, const struct views *views, struct error *error)
{
    AUTO_STRINGS struct strings rest = {0};
    for (size_t index = 0, shown = 0; index < views->count; index++) {
        if (views->items[index].kind == VIEW_COMMIT) {
            continue;
        }
        if (shown++ >= MOST_DIFFSTATS) {
            AUTO_FREE char *name = name_view(&views->items[index]);
            strings_add(&rest, name);
        } else if (append_diffstat(out, &views->items[index], error) < 0) {
            return -1;
        }
    }
    append_section(out, "The diff also shows", &rest);
    return 0;
}

static void append_shared(struct buffer *out, const struct replay *replay)
{
    AUTO_STRINGS struct strings overlap = {0};
    AUTO_STRINGS struct strings taken_back = {0};
    replay_list_shared(replay, &overlap, &taken_back);
    append_section(out, "You had uncommitted changes in these too", &overlap);
    append_section(out, "These only take your changes back, so they are in no commit", &taken_back);
}

int review_summary(const struct work *work, const struct replay *replay, struct buffer *out,
                   struct error *error)
{
    AUTO_VIEWS struct views views = {0};
    AUTO_STRINGS struct strings risks = {0};
    append_history(out, replay);
    if (views_find(work, replay, &views, error) < 0 || append_diffstats(out, &views, error) < 0 ||
        risks_list(&views, &risks, error) < 0) {
        return -1;
    }
    append_lines(out, "Read these with care, since they can act outside the sandbox", &risks,
                 risks.count);
    append_section(out, "Changed and changed back, so only in commits on the way", &views.undone);
    append_section(out, "Commits on the way hold other versions of these", &views.redone);
    append_section(out, "Changed by commits that you have, and not shown since the copy lacks them",
                   &views.unseen);
    append_shared(out, replay);
    AUTO_STRINGS struct strings stale = {0};
    for (size_t index = 0; index < work->changes.count; index++) {
        if (strings_search(&work->stale, work->changes.items[index].path)) {
            strings_add(&stale, work->changes.items[index].path);
        }
    }
    append_section(out, "Changed in your project since, so not written", &stale);
    append_section(out, "Cannot come back", &work->left_behind);
    return 0;
}

static void append_message(struct buffer *out, const char *kind, const char *message)
{
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, message, strlen(message), '\n');
    buffer_printf(out, "%s== A %s's message ==\n", out->length > 0 ? "\n" : "", kind);
    for (size_t index = 0; index < lines.count; index++) {
        buffer_printf(out, "    %s\n", lines.items[index]);
    }
}

static bool exceeds_subject(const char *message)
{
    return message != NULL && (strchr(message, '\n') != NULL || strlen(message) > SUBJECT_WIDTH);
}

/* Those that the summary does not have whole. */
static void append_messages(struct buffer *out, const struct replay *replay)
{
    size_t listed = 0;
    REPLAY_FOR (part, replay) {
        for (size_t index = 0; index < part->graph.count; index++) {
            const struct node *node = part->graph.nodes[index];
            const char *message = node->message != NULL ? node->message : replay->message;
            listed += node->is_live ? 1 : 0;
            if (node->is_live && message != NULL &&
                (listed > MOST_LINES || exceeds_subject(message))) {
                append_message(out, "commit", message);
            }
        }
        for (size_t index = 0; index < part->move_count; index++) {
            if (exceeds_subject(part->moves[index].annotation)) {
                append_message(out, "tag", part->moves[index].annotation);
            }
        }
    }
}

int review_diff(const struct work *work, const struct replay *replay, size_t limit,
                struct buffer *out, struct error *error)
{
    AUTO_VIEWS struct views views = {0};
    AUTO_BUFFER struct buffer patch = {0};
    if (views_find(work, replay, &views, error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < views.count && patch.length <= limit; index++) {
        const struct diff_view *view = &views.items[index];
        AUTO_FREE char *name = name_view(view);
        if (view->kind != VIEW_FILES) {
            buffer_printf(&patch, "%s== %s ==\n", patch.length > 0 ? "\n" : "", name);
        }
        if (work_diff(view->work, view->before, view->after, GIT_ARGUMENTS("-p", "-M"), &patch,
                      error) < 0) {
            return -1;
        }
    }
    append_messages(&patch, replay);
    size_t start = out->length;
    text_append_safe(out, buffer_text(&patch), patch.length < limit ? patch.length : limit,
                     TEXT_MANY_LINES);
    if (patch.length > limit || out->length - start > limit) {
        const char *last = memrchr(out->data + start, '\n', limit);
        buffer_truncate(out, last != NULL ? (size_t)(last - out->data) : start);
        buffer_printf(
            out,
            "\n\nThe diff goes on. To read all of it, answer no and run: chock diff %s --commits\n",
            work->record->session);
    }
    return 0;
}
