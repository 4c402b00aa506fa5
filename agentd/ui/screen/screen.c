#include "agentd/ui/screen/screen.h"

#include "agentd/ui/screen/libncurses.h"
#include "agentd/ui/screen/rescue.h"
#include "agentd/ui/screen/wrap.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/cli/width.h"

#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#define PASTE_ON "\033[?2004h"
#define PASTE_OFF "\033[?2004l"
#define CANCEL_SEQUENCE "\030"

enum { ESCAPE_DELAY_MS = 100, DEFAULT = -1, SLATE = 237, SILVER = 252, AMBER = 221, JET = 16 };

static WINDOW *window;
static struct termios our_modes;
static bool is_held;
static bool is_unicode;
static struct area whole;
static int cursor[2];
static attr_t attributes[INK_COUNT];
static short pairs[INK_COUNT];
static struct buffer undo;

static void choose_inks(void)
{
    static const struct {
        attr_t plain; /* Without colour. */
        attr_t coloured;
        short foreground;
        short background;
    } inks[INK_COUNT] = {
        [INK_PLAIN] = {A_NORMAL, A_NORMAL, DEFAULT, DEFAULT},
        [INK_BOLD] = {A_BOLD, A_BOLD, DEFAULT, DEFAULT},
        [INK_DIM] = {A_DIM, A_DIM, DEFAULT, DEFAULT},
        [INK_ACCENT] = {A_BOLD, A_NORMAL, COLOR_CYAN, DEFAULT},
        [INK_GOOD] = {A_NORMAL, A_NORMAL, COLOR_GREEN, DEFAULT},
        [INK_WARNING] = {A_BOLD, A_NORMAL, COLOR_YELLOW, DEFAULT},
        [INK_BAD] = {A_NORMAL, A_NORMAL, COLOR_RED, DEFAULT},
        [INK_STATUS] = {A_REVERSE, A_NORMAL, SILVER, SLATE},
        [INK_STATUS_BOLD] = {A_REVERSE | A_BOLD, A_BOLD, SILVER, SLATE},
        [INK_STATUS_ALERT] = {A_REVERSE | A_BOLD, A_BOLD, AMBER, SLATE},
        [INK_BANNER] = {A_REVERSE | A_BOLD, A_BOLD, JET, AMBER},
        [INK_BANNER_HINT] = {A_REVERSE, A_NORMAL, JET, AMBER},
        [INK_SELECTED] = {A_REVERSE | A_BOLD, A_REVERSE | A_BOLD, DEFAULT, DEFAULT},
    };
    bool wanted = output_style(stdout, STYLE_PLAIN)[0] != '\0' && has_colors() &&
                  start_color() == OK && use_default_colors() == OK;
    /* On a direct-colour terminal, which has more, these numbers are not the palette's. */
    int known = !wanted ? DEFAULT : tigetnum("colors") == 256 ? 256 : 8;
    for (int ink = 0; ink < INK_COUNT; ink++) {
        short pair = (short)(ink + 1);
        bool coloured = inks[ink].foreground < known && inks[ink].background < known &&
                        init_pair(pair, inks[ink].foreground, inks[ink].background) == OK;
        attributes[ink] = coloured ? inks[ink].coloured : inks[ink].plain;
        pairs[ink] = coloured ? pair : 0;
    }
}

static int add_to_undo(int byte)
{
    buffer_append_byte(&undo, (char)byte);
    return byte;
}

static void prepare_rescue(void)
{
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    buffer_append_text(&undo, CANCEL_SEQUENCE PASTE_OFF);
    for (size_t index = 0; index < ARRAY_LENGTH(capabilities); index++) {
        const char *sequence = tigetstr(capabilities[index]);
        if (sequence != NULL) {
            tputs(sequence, 1, add_to_undo);
        }
    }
    rescue_prepare(undo.data);
    buffer_finish(&undo);
}

static void send(const char *sequence)
{
    fputs(sequence, stdout);
    fflush(stdout);
}

int screen_open(struct error *error)
{
    int problem = 0;
    const char *name = getenv("TERM");
    if (setupterm(NULL, STDOUT_FILENO, &problem) != OK || tigetstr("cup") == NULL) {
        return error_set(error,
                         "the terminal type '%s' is unknown, or cannot show a full screen. Set "
                         "TERM, to xterm-256color for example, or use: chock run TASK",
                         name != NULL ? name : "");
    }
    /* Containers and bare logins leave the locale unset, and their terminals speak UTF-8. */
    if (text_equal(setlocale(LC_CTYPE, NULL), "C")) {
        setlocale(LC_CTYPE, "C.UTF-8");
    }
    is_unicode = text_equal(nl_langinfo(CODESET), "UTF-8");
    prepare_rescue();
    del_curterm(set_curterm(NULL)); /* initscr reads the entry again. */
    rescue_set_needed(is_held = true);
    window = initscr();
    raw();
    noecho();
    nonl();
    keypad(window, true);
    nodelay(window, true);
    typeahead(-1);
    set_escdelay(ESCAPE_DELAY_MS);
    choose_inks();
    tcgetattr(STDIN_FILENO, &our_modes);
    send(PASTE_ON);
    return 0;
}

void screen_close(void)
{
    if (is_held) {
        send(PASTE_OFF);
        /* What was typed for us must not reach the shell. */
        tcflush(STDIN_FILENO, TCIFLUSH);
        endwin();
        rescue_set_needed(is_held = false);
    }
}

void screen_suspend(void)
{
    sigset_t stop;
    sigset_t before;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    screen_close();
    signal(SIGTSTP, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &stop, &before);
    kill(0, SIGTSTP);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

bool screen_reclaim(void)
{
    if (tcgetpgrp(STDIN_FILENO) != getpgrp()) {
        return false;
    }
    /* After a SIGSTOP, ncurses does not know that the shell has had the terminal. */
    screen_close();
    rescue_set_needed(is_held = true);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &our_modes);
    screen_begin();
    clearok(window, true);
    wrefresh(window);
    send(PASTE_ON);
    return true;
}

struct area screen_begin(void)
{
    struct winsize size = {0};
    bool known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0;
    struct area now = {.height = known ? size.ws_row : 24, .width = known ? size.ws_col : 80};
    if (now.height != whole.height || now.width != whole.width) {
        whole = now;
        resize_term(whole.height, whole.width);
        clearok(window, true);
    }
    werase(window);
    cursor[0] = -1;
    return whole;
}

/* For a locale that lacks the character. */
static wchar_t substitute(uint32_t character)
{
    static const wchar_t ours[] = L"─│┴┆›·…✓✗○↑↓←→";
    static const wchar_t plain[] = L"-|+:>-~+xo^v<>";
    const wchar_t *found = wcschr(ours, (wchar_t)character);
    return found != NULL ? plain[found - ours] : L'?';
}

static void put_character(uint32_t character)
{
    wchar_t wide = (wchar_t)character;
    wide = is_unicode || wcwidth(wide) >= 0 ? wide : substitute(character);
    waddnwstr(window, &wide, 1);
}

int screen_put(int row, int column, int limit, enum ink ink, const char *text)
{
    limit = limit < whole.width ? limit : whole.width;
    if (column >= limit || wmove(window, row, column) != OK) {
        return column;
    }
    AUTO_BUFFER struct buffer shown = {0};
    wrap_row(text, limit - column, WRAP_CLIP, &shown);
    wattr_set(window, attributes[ink], pairs[ink], NULL);
    for (size_t offset = 0; offset < shown.length;) {
        uint32_t character = 0;
        offset += text_decode_utf8(shown.data + offset, shown.length - offset, &character);
        put_character(character);
    }
    return column + width_of_text(buffer_text(&shown));
}

int screen_put_clipped(int row, int column, int limit, enum ink ink, const char *text)
{
    if (column >= limit || text[wrap_row(text, limit - column, WRAP_CLIP, NULL)] == '\0') {
        return screen_put(row, column, limit, ink, text);
    }
    return screen_put(row, screen_put(row, column, limit - 1, ink, text), limit, ink, "…");
}

bool screen_put_right(int row, int column, int limit, enum ink ink, const char *text)
{
    int start = limit - width_of_text(text);
    if (start >= column) {
        screen_put(row, start, limit, ink, text);
    }
    return start >= column;
}

void screen_fill(int row, int column, int limit, enum ink ink, const char *character)
{
    for (; column < limit; column++) {
        screen_put(row, column, limit, ink, character);
    }
}

void screen_place_cursor(int row, int column)
{
    cursor[0] = row;
    cursor[1] = column;
}

void screen_show(void)
{
    curs_set(cursor[0] >= 0);
    if (cursor[0] >= 0) {
        wmove(window, cursor[0], cursor[1]);
    }
    wrefresh(window);
}

int screen_read(void)
{
    return wgetch(window);
}
