#include "common/cli/activity.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/cli/width.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { QUIET_MS = 500, FRAME_MS = 125, USUAL_COLUMNS = 80 };

/* The line is drawn after the cursor, which stays put, so no unfinished line is ever erased. */
#define ERASE_REST "\033[K"
#define BEFORE_LINE "\0337\033[?7l"
#define AFTER_LINE ERASE_REST "\033[?7h\0338"

static atomic_bool line_taken;
static bool line_shown; /* Under the lock of stderr. */

void activity_hide(void)
{
    flockfile(stderr);
    if (line_shown) {
        fputs(ERASE_REST, stderr);
        line_shown = false;
    }
}

void activity_reveal(void)
{
    funlockfile(stderr);
}

static void draw(const struct activity *activity, int64_t elapsed_ms)
{
    static const char spinner[] = "|/-\\";
    uint64_t done = activity->done;
    uint64_t total = activity->total;
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "%c %s", spinner[elapsed_ms / FRAME_MS % 4], activity->label);
    if (total > 0) {
        buffer_printf(&line, ": %" PRIu64 " of %" PRIu64, done, total);
    } else if (done > 0) {
        buffer_printf(&line, ": %" PRIu64, done);
    }
    buffer_printf(&line, " (%" PRId64 " s)", elapsed_ms / 1000);

    int columns = width_of_terminal(STDERR_FILENO);
    size_t kept = width_fit(line.data, (columns > 0 ? columns : USUAL_COLUMNS) - 1);
    flockfile(stderr);
    fprintf(stderr, BEFORE_LINE "%.*s" AFTER_LINE, (int)kept, line.data);
    line_shown = true;
    funlockfile(stderr);
}

static void *animate(void *argument)
{
    const struct activity *activity = argument;
    struct pollfd stop = {.fd = activity->thread.stop, .events = POLLIN};
    int64_t start_ms = clock_monotonic_ms();
    for (int wait_ms = QUIET_MS; poll(&stop, 1, wait_ms) <= 0; wait_ms = FRAME_MS) {
        if (tcgetpgrp(STDERR_FILENO) == getpgrp()) {
            draw(activity, clock_monotonic_ms() - start_ms);
        }
    }
    return NULL;
}

/* The thread takes no signal, since the caller may be reading them from a descriptor. */
static bool start_thread(struct activity *activity)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = thread_start(&activity->thread, animate, activity, &(struct error){0}) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static void release(struct activity *activity)
{
    free(STEAL(activity->label));
    line_taken = false;
}

void activity_start(struct activity *activity, const char *format, ...)
{
    activity_finish(activity);
    if (!isatty(STDERR_FILENO) || text_equal(getenv("TERM"), "dumb") ||
        atomic_exchange(&line_taken, true)) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *label = xvasprintf(format, arguments);
    va_end(arguments);
    activity->label = text_safe(label);
    activity_count(activity, 0, 0);
    if (!start_thread(activity)) {
        release(activity);
    }
}

void activity_count(struct activity *activity, uint64_t done, uint64_t total)
{
    atomic_store_explicit(&activity->done, done, memory_order_relaxed);
    atomic_store_explicit(&activity->total, total, memory_order_relaxed);
}

void activity_finish(struct activity *activity)
{
    if (activity->label == NULL) {
        return;
    }
    int saved = errno;
    thread_stop(&activity->thread);
    activity_hide();
    activity_reveal();
    release(activity);
    errno = saved;
}
