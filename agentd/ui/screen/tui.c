#include "agentd/ui/screen/tui.h"

#include "agentd/session/workspace/project.h"
#include "agentd/ui/lines/client.h"
#include "agentd/ui/screen/chat.h"
#include "agentd/ui/screen/frame.h"
#include "agentd/ui/screen/input.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/cli/output.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

enum { STATUS_USAGE = 2, REFRESH_MS = 3000, BURST_MS = 30 };
enum { WATCH_KEYS, WATCH_SIGNALS, WATCH_SESSION, WATCH_COUNT };

const struct cli_option tui_options[] = {CLIENT_RUN_OPTIONS, {0}};

static void tui_finish(struct tui *tui)
{
    screen_close();
    chat_finish(&tui->chat);
    status_finish(&tui->status);
    transcript_finish(&tui->transcript);
    editor_finish(&tui->editor);
    approval_close(&tui->approval);
    picker_close(&tui->picker);
    keyboard_finish(&tui->keyboard);
    free(tui->notice);
    free(tui->root);
}

/* The signals that end us are rescue.c's. */
static int watch_signals(struct error *error)
{
    sigset_t watched;
    sigemptyset(&watched);
    sigaddset(&watched, SIGWINCH);
    sigaddset(&watched, SIGTSTP);
    sigaddset(&watched, SIGCONT);
    int fd = sigprocmask(SIG_BLOCK, &watched, NULL) < 0
                 ? -1
                 : signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);
    return fd < 0 ? error_errno(error, "cannot watch for signals") : fd;
}

static void hear_signals(struct tui *tui, int signals)
{
    struct signalfd_siginfo info = {0};
    while (read(signals, &info, sizeof(info)) > 0) {
        if (info.ssi_signo == SIGTSTP) {
            screen_suspend();
        }
        tui->is_away |= info.ssi_signo != SIGWINCH;
    }
}

/* A fast stream is drawn a few dozen times a second, and cannot keep keys from being read. */
static void hear_session(struct tui *tui)
{
    int64_t end_ms = clock_monotonic_ms() + BURST_MS;
    struct pollfd channel = {.events = POLLIN};
    do {
        chat_hear(tui);
        channel.fd = tui->chat.channel;
    } while (channel.fd >= 0 && clock_timeout_until(end_ms) > 0 &&
             poll(&channel, 1, clock_timeout_until(end_ms)) > 0);
}

/* The wait before an answer counts only while the question is in sight and has the keyboard. */
static void time_consent(struct tui *tui, bool was_drawn)
{
    struct approval *approval = &tui->approval;
    if (approval->question == NULL) {
        return;
    }
    if (!was_drawn || tui->is_cramped || approval->awaits_focus || tui->keyboard.in_paste) {
        consent_restart(&approval->consent, clock_monotonic_ms());
    } else {
        consent_tick(&approval->consent, clock_monotonic_ms());
    }
}

static void serve_terminal(struct tui *tui)
{
    if (tui->is_away) {
        tui->is_away = !screen_reclaim();
        time_consent(tui, false);
    }
    if (tui->is_away) {
        return;
    }
    keyboard_read(&tui->keyboard);
    input_handle(tui);
    if (!tui->is_away) {
        bool was_drawn = tui->approval.views[0].area.width > 0;
        time_consent(tui, was_drawn);
        frame_draw(tui);
        if (!was_drawn) {
            time_consent(tui, false);
        }
    }
}

static int attend(struct tui *tui, int signals, struct error *error)
{
    int64_t refresh_ms = clock_monotonic_ms() + REFRESH_MS;
    for (serve_terminal(tui); !tui->is_leaving || tui->chat.channel >= 0; serve_terminal(tui)) {
        struct pollfd events[WATCH_COUNT] = {
            [WATCH_KEYS] = {STDIN_FILENO, tui->is_away ? 0 : POLLIN, 0},
            [WATCH_SIGNALS] = {signals, POLLIN, 0},
            [WATCH_SESSION] = {tui->chat.channel, POLLIN, 0},
        };
        bool is_busy = tui->chat.is_running || tui->approval.question != NULL || tui->is_away ||
                       tui->keyboard.in_paste;
        if (poll(events, WATCH_COUNT, is_busy ? FRAME_SPIN_MS : clock_timeout_until(refresh_ms)) <
                0 &&
            errno != EINTR) {
            return error_errno(error, "cannot wait for the terminal");
        }
        if ((events[WATCH_KEYS].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0) {
            return error_set(error, "the terminal has gone");
        }
        hear_signals(tui, signals);
        if (events[WATCH_SESSION].revents != 0) {
            hear_session(tui);
        }
        if (clock_timeout_until(refresh_ms) == 0) {
            status_refresh(&tui->status, tui->root, &tui->chat.request);
            refresh_ms = clock_monotonic_ms() + REFRESH_MS;
        }
    }
    return 0;
}

static int prepare(struct tui *tui, struct error *error)
{
    if (client_make_run_request(tui->call, &tui->chat.request, error) < 0 ||
        project_find_root(".", &tui->root, error) < 0) {
        return -1;
    }
    status_refresh(&tui->status, tui->root, &tui->chat.request);
    const char *session = tui->chat.request.resume;
    if (session != NULL) {
        return chat_resume(tui, session, error);
    }
    chat_greet(tui);
    return 0;
}

/* The screen goes when we do, so say what is worth keeping. */
static void say_goodbye(const struct tui *tui)
{
    const char *session = tui->chat.request.resume;
    for (size_t index = 0; index < tui->chat.last_notes.count; index++) {
        output_note("%s", tui->chat.last_notes.items[index]);
    }
    if (session != NULL) {
        output_note("go on with: chock --session %s", session);
    } else if (error_is_set(&tui->status.problem)) {
        output_note("%s", tui->status.problem.message);
    }
}

int tui_run(const struct cli_call *call, struct error *error)
{
    if (tcgetpgrp(STDIN_FILENO) < 0 || !isatty(STDOUT_FILENO)) {
        error_set(error, "a command is needed, since there is no terminal for the full screen. "
                         "Give a task with: chock run TASK\nSee 'chock --help'.");
        return STATUS_USAGE;
    }
    CLEANUP(tui_finish)
    struct tui tui = {
        .call = call,
        .chat = {.channel = -1, .attachments = json_object(), .queued.limit = CLIENT_TASK_LIMIT},
        .editor.text.limit = CLIENT_TASK_LIMIT,
        .keyboard.paste.limit = CLIENT_TASK_LIMIT,
    };
    /* Started in the background, we stop here, and so never save the shell's modes as ours. */
    tcdrain(STDOUT_FILENO);
    AUTO_CLOSE int signals = -1;
    if (prepare(&tui, error) < 0 || (signals = watch_signals(error)) < 0 ||
        screen_open(error) < 0 || attend(&tui, signals, error) < 0) {
        return -1;
    }
    screen_close();
    say_goodbye(&tui);
    return 0;
}
