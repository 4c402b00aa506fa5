#include "agentd/ui/lines/terminal.h"

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK = 16 << 10, MOST_CHUNKS_HELD = 64, BETWEEN_KEYS_MS = 3000 };

bool terminal_is_ours(int fd)
{
    /* A terminal that is not our controlling one has no foreground to be out of. */
    pid_t foreground = tcgetpgrp(fd);
    return isatty(fd) && (foreground < 0 || foreground == getpgrp());
}

static void enter_raw_mode(struct terminal *terminal)
{
    if (terminal->wants_raw && !terminal->is_raw && terminal_is_ours(STDIN_FILENO) &&
        tcgetattr(STDIN_FILENO, &terminal->saved) == 0) {
        struct termios raw = terminal->saved;
        cfmakeraw(&raw);
        terminal->is_raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
    }
}

static void leave_raw_mode(struct terminal *terminal)
{
    if (terminal->is_raw) {
        tcsetattr(STDIN_FILENO, TCSADRAIN, &terminal->saved);
        terminal->is_raw = false;
    }
}

void terminal_attach(struct terminal *terminal, int master, unsigned rights, struct meter *meter)
{
    /* In a pipeline the next program, a pager say, may be using the terminal's modes too. */
    struct stat output;
    bool piped = fstat(STDOUT_FILENO, &output) == 0 &&
                 (S_ISFIFO(output.st_mode) || S_ISSOCK(output.st_mode));
    *terminal = (struct terminal){
        .master = master,
        .screen = STDIN_FILENO,
        .meter = meter,
        .filter = {.rights = rights, .may_be_8_bit = !text_equal(nl_langinfo(CODESET), "UTF-8")},
        .reads_keys = isatty(STDIN_FILENO),
        .wants_raw = isatty(STDIN_FILENO) && !piped,
    };
    for (int stream = STDERR_FILENO; stream > STDIN_FILENO; stream--) {
        terminal->screen = isatty(stream) ? stream : terminal->screen;
    }
    struct termios modes;
    if (tcgetattr(terminal->screen, &modes) == 0) {
        if (!terminal->wants_raw) {
            /* The user's terminal still echoes and converts, and once is enough. */
            modes.c_lflag &= ~(tcflag_t)ECHO;
            modes.c_oflag &= ~(tcflag_t)OPOST;
        }
        tcsetattr(master, TCSANOW, &modes);
    }
    fcntl(master, F_SETFL, O_NONBLOCK);
    terminal_resize(terminal);
    enter_raw_mode(terminal);
}

void terminal_resize(const struct terminal *terminal)
{
    struct winsize size;
    if (terminal->master >= 0 && ioctl(terminal->screen, TIOCGWINSZ, &size) == 0) {
        ioctl(terminal->master, TIOCSWINSZ, &size);
    }
}

void terminal_watch(const struct terminal *terminal, struct pollfd events[TERMINAL_EVENTS])
{
    bool active = terminal->master >= 0 && !terminal->paused;
    bool has_keys = terminal->keys.length > 0;
    bool listens = active && terminal->reads_keys && !has_keys && terminal_is_ours(STDIN_FILENO);
    events[0] = (struct pollfd){.fd = listens ? STDIN_FILENO : -1, .events = POLLIN};
    events[1] = (struct pollfd){
        .fd = active ? terminal->master : -1,
        .events = has_keys ? POLLIN | POLLOUT : POLLIN,
    };
}

/* Returns what read did. */
static ssize_t show_output(struct terminal *terminal)
{
    char chunk[CHUNK];
    struct error terminal_is_gone = {0};
    ssize_t count = read(terminal->master, chunk, sizeof(chunk));
    if (count > 0) {
        AUTO_BUFFER struct buffer shown = {0};
        escape_filter_feed(&terminal->filter, chunk, meter_admit(terminal->meter, (size_t)count),
                           &shown);
        fd_write_all(terminal->screen, shown.data, shown.length, &terminal_is_gone);
    }
    return count;
}

static void take_keys(struct terminal *terminal, short happened)
{
    char chunk[CHUNK];
    ssize_t count = read(STDIN_FILENO, chunk, sizeof(chunk));
    struct termios modes;
    if (count > 0) {
        buffer_append(&terminal->keys, chunk, (size_t)count);
        bool ends_line = chunk[count - 1] == '\r' || chunk[count - 1] == '\n';
        terminal->typing_until_ms = ends_line ? 0 : clock_monotonic_ms() + BETWEEN_KEYS_MS;
    } else if (count == 0 && tcgetattr(terminal->master, &modes) == 0) {
        buffer_append(&terminal->keys, &modes.c_cc[VEOF], 1);
    }
    if (count <= 0 && (happened & (POLLHUP | POLLERR | POLLNVAL)) != 0) {
        terminal->reads_keys = false;
    }
}

void terminal_serve(struct terminal *terminal, const struct pollfd events[TERMINAL_EVENTS])
{
    if (events[0].revents != 0) {
        take_keys(terminal, events[0].revents);
    }
    if ((events[1].revents & POLLOUT) != 0) {
        ssize_t count = write(terminal->master, terminal->keys.data, terminal->keys.length);
        buffer_consume(&terminal->keys, count > 0 ? (size_t)count : 0);
    }
    if ((events[1].revents & ~POLLOUT) != 0 && show_output(terminal) < 0 && errno == EIO) {
        terminal_detach(terminal);
    }
}

/* Bounded, since a command that still runs could write for ever. */
static void show_what_is_held(struct terminal *terminal)
{
    for (int chunk = 0; chunk < MOST_CHUNKS_HELD && show_output(terminal) > 0; chunk++) {
    }
}

bool terminal_is_mid_line(const struct terminal *terminal)
{
    return clock_monotonic_ms() < terminal->typing_until_ms;
}

void terminal_pause(struct terminal *terminal)
{
    if (terminal->master >= 0 && !terminal->paused) {
        show_what_is_held(terminal);
        leave_raw_mode(terminal);
        terminal->paused = true;
    }
}

void terminal_resume(struct terminal *terminal)
{
    struct winsize size;
    terminal->paused = false;
    if (terminal->master >= 0 && ioctl(terminal->master, TIOCGWINSZ, &size) == 0) {
        enter_raw_mode(terminal);
        /* Only a change of size sends SIGWINCH. */
        size.ws_xpixel ^= 1;
        ioctl(terminal->master, TIOCSWINSZ, &size);
        terminal_resize(terminal);
    }
}

void terminal_detach(struct terminal *terminal)
{
    if (terminal->master >= 0) {
        show_what_is_held(terminal);
        leave_raw_mode(terminal);
        fd_close(&terminal->master);
        buffer_finish(&terminal->keys);
        escape_filter_finish(&terminal->filter);
    }
}
