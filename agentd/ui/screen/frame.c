#include "agentd/ui/screen/frame.h"

#include "common/base/clock.h"

#include <inttypes.h>

enum { LEAST_COLUMNS = 30, LEAST_ROWS = 8, MOST_EDITOR_ROWS = 10 };

static char *describe_work(const struct chat *chat)
{
    static const char *const spinner[] = {"·  ", "·· ", "···", " ··", "  ·", "   "};
    int64_t elapsed_ms = clock_monotonic_ms() - chat->started_ms;
    const char *spin = spinner[elapsed_ms / FRAME_SPIN_MS % (int64_t)ARRAY_LENGTH(spinner)];
    if (chat->is_queried) {
        return xstrdup("The agent asks. Never give it a secret");
    }
    return xasprintf("%s %s %" PRId64 " s%s", chat->is_interrupting ? "Stopping" : "Working", spin,
                     elapsed_ms / 1000, chat->queued.length > 0 ? ", with a follow-up queued" : "");
}

static const char *hint_for(const struct tui *tui)
{
    if (tui->transcript.scrolled) {
        return " ↓ more below ";
    }
    if (tui->approval.awaits_text) {
        return " Esc goes back ";
    }
    if (tui->chat.is_interrupting) {
        return " Ctrl-C stops waiting ";
    }
    return tui->chat.is_running ? " Esc interrupts " : " /help · Ctrl-D leaves ";
}

/* The rule above the editor says what is going on. */
static void draw_rule(const struct tui *tui, int row, int width)
{
    bool shows_work = tui->chat.is_running && tui->approval.question == NULL;
    AUTO_FREE char *work = shows_work ? describe_work(&tui->chat) : NULL;
    const char *text = tui->notice != NULL ? tui->notice : work;
    int column = 1;
    screen_fill(row, 0, width, INK_DIM, "─");
    if (text != NULL) {
        AUTO_FREE char *padded = xasprintf(" %s ", text);
        column = screen_put_clipped(row, column + 1, width - 1,
                                    tui->notice != NULL ? INK_WARNING : INK_ACCENT, padded);
    }
    screen_put_right(row, column + 1, width - 2, tui->transcript.scrolled ? INK_WARNING : INK_DIM,
                     hint_for(tui));
}

static const char *placeholder_for(const struct tui *tui)
{
    if (tui->approval.awaits_text) {
        return "Type the message";
    }
    if (tui->chat.is_queried) {
        return "Type your reply";
    }
    bool goes_on = tui->chat.is_running || tui->chat.request.resume != NULL;
    return goes_on ? "Type a follow-up" : "Describe a task";
}

/* From the bottom up, each part takes the rows that it needs. The transcript has the rest. */
static void draw_conversation(struct tui *tui, struct area rest)
{
    bool is_asked = tui->approval.question != NULL;
    int rule = -1;
    if (!is_asked || tui->approval.awaits_focus || tui->approval.awaits_text) {
        struct editor *editor = tui->approval.awaits_text ? &tui->approval.text : &tui->editor;
        int rows = tui->approval.awaits_focus ? 1 : editor_rows(editor, rest.width);
        int most = rest.height / 3 < MOST_EDITOR_ROWS ? rest.height / 3 : MOST_EDITOR_ROWS;
        rows = rows < most ? rows : most;
        editor_draw(editor, (struct area){rest.height - rows, 0, rows, rest.width},
                    placeholder_for(tui));
        rule = rest.height -= rows + 1;
    }
    if (is_asked) {
        rest.height -= approval_draw(&tui->approval, rest);
    }
    rest.height -= rest.height >= (is_asked ? 1 : LEAST_ROWS);
    if (rest.height > 0) {
        transcript_draw(&tui->transcript, rest);
    }
    if (rule >= 0) {
        draw_rule(tui, rule, rest.width);
    }
}

void frame_draw(struct tui *tui)
{
    struct area rest = screen_begin();
    tui->is_cramped = rest.width < LEAST_COLUMNS || rest.height < LEAST_ROWS;
    if (tui->is_cramped) {
        screen_put(0, 0, rest.width, INK_WARNING, "Window too small");
        screen_put(1, 0, rest.width, INK_PLAIN,
                   tui->approval.question != NULL ? "Approval waits" : "It needs 30x8");
    } else {
        status_draw(&tui->status, --rest.height, rest.width);
        if (tui->picker.count > 0) {
            picker_draw(&tui->picker, rest);
        } else {
            draw_conversation(tui, rest);
        }
    }
    screen_show();
}
