#include "agentd/ui/screen/approval.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/ui/screen/diff.h"
#include "agentd/ui/screen/keys.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/cli/width.h"

#include <string.h>

enum {
    SPLIT_COLUMNS = 100,
    WIDEST_FACTS = 74,
    FRAME_ROWS = 3, /* The banner, the rule and the choices. */
    LONGEST_BAR = 12,
};

static void add_fact(struct approval *approval, const char *label, const char *text, enum ink ink)
{
    struct page_line model = {.margin_ink = INK_DIM, .ink = ink, .mode = WRAP_EXACT};
    if (text != NULL) {
        AUTO_FREE char *margin = xasprintf(" %-7.7s ", label);
        text_copy(model.margin, sizeof(model.margin), margin);
        page_add(&approval->page, &model, text, strlen(text));
    }
}

/* Git draws a file's bar of + and - for 70 columns. */
static void shrink_bar(char *line)
{
    char *bar = strrchr(line, ' ');
    size_t added = bar != NULL ? strspn(++bar, "+") : 0;
    size_t length = bar != NULL ? added + strspn(bar + added, "-") : 0;
    if (length > LONGEST_BAR && bar[length] == '\0' && strstr(line, " | ") != NULL) {
        memset(bar, '-', LONGEST_BAR);
        memset(bar, '+',
               added == length ? LONGEST_BAR : (added * (LONGEST_BAR - 1) + length - 1) / length);
        bar[LONGEST_BAR] = '\0';
    }
}

/* That of an apply is headings of ours, over indented lines. */
static void add_summary(struct approval *approval, const char *summary)
{
    struct page *page = &approval->page;
    bool is_apply = text_equal(json_string(approval->question, "action"), "workspace.apply");
    page_add(page, &(struct page_line){0}, "", 0);
    size_t first = page->count;
    page_add_text(page, &(struct page_line){.margin = " ", .mode = WRAP_EXACT}, summary);
    bool in_files = false;
    for (size_t index = first; is_apply && index < page->count; index++) {
        struct page_line *line = &page->lines[index];
        size_t spaces = strspn(line->text, " ");
        if (spaces == 0) {
            in_files = text_equal(line->text, "Files:");
            line->ink = in_files || text_equal(line->text, "Commits:") ? INK_BOLD : INK_WARNING;
            continue;
        }
        line->indent = 2;
        memmove(line->text, line->text + spaces, strlen(line->text + spaces) + 1);
        if (in_files) {
            shrink_bar(line->text);
        }
    }
}

static void add_choices(struct approval *approval)
{
    size_t count = dialogue_choices(approval->question, approval->words);
    for (size_t index = 0; index < count; index++) {
        const char *word = approval->words[index];
        const char *help = json_string(json_get(approval->question, "choices"), word);
        AUTO_FREE char *text = help != NULL ? xasprintf("%s: %s", word, help) : NULL;
        add_fact(approval, "Or", text, INK_PLAIN);
        approval->letters[index] = word[0];
    }
    approval->consent.letters = approval->letters;
}

/* Details are a diff, unless they are the whole of a subject that was cut. */
static void add_details(struct approval *approval, const char *details, const char *subject)
{
    enum { SAME_START = 1024 };
    if (strlen(subject) < SAME_START || strncmp(details, subject, SAME_START) != 0) {
        diff_add(&approval->page, details);
    } else {
        struct page_line model = {.margin = " ", .mode = WRAP_EXACT};
        page_add(&approval->page, &model, details, strlen(details));
    }
}

void approval_open(struct approval *approval, const cJSON *question, bool user_is_writing)
{
    approval_close(approval);
    approval->question = json_copy(question);
    approval->awaits_focus = user_is_writing;
    page_add(&approval->page, &(struct page_line){0}, "", 0);
    add_fact(approval, "Action", json_string(question, "action"), INK_BOLD);
    add_fact(approval, "For", json_string(question, "subject"), INK_PLAIN);
    add_fact(approval, "Reason", json_string(question, "reason"), INK_PLAIN);
    add_fact(approval, "Asker", json_string(question, "asker"), INK_PLAIN);
    add_choices(approval);
    if (json_string(question, "summary") != NULL) {
        add_summary(approval, json_string(question, "summary"));
    }
    approval->details_start = approval->page.count;
    page_add(&approval->page, &(struct page_line){0}, "", 0);
    if (json_string_or(question, "details", "")[0] != '\0') {
        add_details(approval, json_string(question, "details"),
                    json_string_or(question, "subject", ""));
    }
    approval->scrolled = 1;
    consent_restart(&approval->consent, clock_monotonic_ms());
}

/* The rule under a view says how much of it is out of sight. */
static void draw_rule(const struct approval *approval, const struct view *view, bool is_scrolled)
{
    int row = view->area.top + view->area.height;
    int limit = view->area.left + view->area.width;
    bool has_above = view->top > view->first || view->hidden_rows > 0;
    size_t below = view->end - view->bottom;
    AUTO_FREE char *text = view->has_more
                               ? xasprintf(" ↓ %zu more line%s ", below, below == 1 ? "" : "s")
                               : xstrdup(has_above ? " ↑ end " : "");
    screen_fill(row, view->area.left, limit, INK_DIM, "─");
    int column =
        screen_put(row, view->area.left + 1, limit, view->has_more ? INK_WARNING : INK_DIM, text);
    if (text[0] != '\0' && !approval->awaits_focus) {
        const char *hint = is_scrolled ? "· ↑ ↓ PgUp PgDn scroll " : "· Tab to scroll here ";
        screen_put(row, column, column + width_of_text(hint) < limit ? limit : 0, INK_DIM, hint);
    }
}

static const char *advice_for(const struct approval *approval, bool brief)
{
    if (approval->awaits_text) {
        return brief ? "Enter" : "Enter sends · Ctrl-J new line · Esc back";
    }
    if (approval->awaits_focus) {
        return brief ? "Tab first" : "Press Tab to answer";
    }
    if (!approval->consent.is_ready && approval->was_disturbed) {
        return brief ? "Slowly" : "Wait, then press one key at a time";
    }
    if (approval->consent.chosen != CONSENT_NONE) {
        return brief ? "Enter" : "Enter confirms";
    }
    return !approval->consent.is_ready ? "" : brief ? "then Enter" : "Press a letter, then Enter";
}

/* With `brief`, only the chosen one is spelt out. Returns the column after them. */
static int draw_choices(const struct approval *approval, int row, int width, bool brief)
{
    bool is_ready = approval->consent.is_ready;
    screen_fill(row, 0, width, INK_PLAIN, " ");
    int column = screen_put(row, 0, width, is_ready ? INK_BOLD : INK_DIM, brief ? "" : " Allow? ");
    for (int index = 0; approval->letters[index] != '\0'; index++) {
        bool chosen = index == approval->consent.chosen;
        const char *word = approval->words[index];
        const char *lead = !brief && text_equal(word, ANSWER_SESSION) ? "for this " : "";
        AUTO_FREE char *label =
            xasprintf(" %s[%c]%s ", lead, word[0], !brief || chosen ? word + 1 : "");
        screen_put(row, column, width,
                   chosen     ? INK_SELECTED
                   : is_ready ? INK_PLAIN
                              : INK_DIM,
                   label);
        column += width_of_text(label) + !brief;
    }
    return column;
}

static void draw_footer(const struct approval *approval, int row, int width)
{
    int column = draw_choices(approval, row, width, false);
    if (column > width) {
        column = draw_choices(approval, row, width, true);
    }
    enum ink ink = approval->consent.is_ready ? INK_DIM : INK_WARNING;
    if (!screen_put_right(row, column, width - 1, ink, advice_for(approval, false))) {
        screen_put_right(row, column, width - 1, ink, advice_for(approval, true));
    }
}

int approval_draw(struct approval *approval, struct area area)
{
    struct view *views = approval->views;
    const struct page *page = &approval->page;
    approval->is_split = area.width >= SPLIT_COLUMNS && page->count > approval->details_start + 1;
    int left = area.width / 3 + 3 < WIDEST_FACTS ? area.width / 3 + 3 : WIDEST_FACTS;
    left = approval->is_split ? left : area.width;
    int right = area.width - left - 1;
    views[0].end = approval->is_split ? approval->details_start : page->count;
    views[1].first = approval->details_start;
    views[1].end = approval->is_split ? page->count : views[1].first;

    /* In a low window the blank line under the banner is too dear. */
    int most = area.height - FRAME_ROWS;
    views[0].first = most < 10;
    int facts_rows = view_rows(&views[0], page, left, most);
    int details_rows = view_rows(&views[1], page, right, most);
    int height = facts_rows > details_rows ? facts_rows : details_rows;
    height += approval->is_split && height < most;
    int top = area.top + most - height + 1;

    screen_fill(top - 1, 0, area.width, INK_BANNER, " ");
    int column = screen_put(top - 1, 1, area.width, INK_BANNER, "Approval needed");
    screen_put_right(top - 1, column + 2, area.width - 1, INK_BANNER_HINT, "Ctrl-C interrupts");
    view_draw(&views[0], page, (struct area){top, 0, height, left});
    draw_rule(approval, &views[0], !approval->is_split || approval->scrolled == 0);
    if (approval->is_split) {
        view_draw(&views[1], page, (struct area){top, left + 1, height, right});
        draw_rule(approval, &views[1], approval->scrolled == 1);
        for (int row = 0; row <= height; row++) {
            screen_put(top + row, left, area.width, INK_DIM, row < height ? "│" : "┴");
        }
    }
    draw_footer(approval, top + height + 1, area.width);
    return height + FRAME_ROWS;
}

cJSON *approval_press(struct approval *approval, int code, bool alone)
{
    struct view *view = &approval->views[approval->is_split ? approval->scrolled : 0];
    if (view_press(view, &approval->page, code)) {
        return NULL;
    }
    if (code == PRESS_TAB && alone) {
        approval->scrolled = approval->is_split ? !approval->scrolled : approval->scrolled;
        return NULL;
    }
    if (!consent_press(&approval->consent, code, alone, clock_monotonic_ms())) {
        approval->was_disturbed = true;
        return NULL;
    }
    const char *word = approval->words[approval->consent.chosen];
    approval->awaits_text = dialogue_takes_text(approval->question, word);
    return approval->awaits_text ? NULL : dialogue_answer(approval->question, word);
}

cJSON *approval_end_text(struct approval *approval, bool is_sent)
{
    AUTO_FREE char *text = editor_take(&approval->text);
    approval->awaits_text = false;
    consent_restart(&approval->consent, clock_monotonic_ms());
    return is_sent && text[0] != '\0' ? dialogue_answer_text(approval->question, text) : NULL;
}

void approval_close(struct approval *approval)
{
    json_release(&approval->question);
    page_finish(&approval->page);
    editor_finish(&approval->text);
    *approval = (struct approval){0};
}
