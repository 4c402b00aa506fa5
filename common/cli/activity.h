/*
 * Progress on slow work: one line on standard error, which erases itself. It appears only on a
 * terminal, and only once the work has lasted half a second.
 *
 *     AUTO_ACTIVITY struct activity activity = {0};
 *     activity_start(&activity, "checking commits");
 *     activity_count(&activity, done, total);
 *
 * On a terminal it has a thread, so do not fork while it runs. The functions of output.h and
 * table.h may be used meanwhile. Finish it before a prompt, or any other write to the terminal.
 */
#pragma once

#include "common/base/memory.h"
#include "common/base/thread.h"

#include <stdbool.h>
#include <stdint.h>

struct activity {
    char *label; /* NULL unless it has a thread. */
    struct thread thread;
    _Atomic uint64_t done;
    _Atomic uint64_t total;
};

#define AUTO_ACTIVITY CLEANUP(activity_finish)

/* Names the work, in lower case. While one activity runs, a second shows nothing. */
void activity_start(struct activity *activity, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds "12 of 340" to the line, or "12" if `total` is 0. It is cheap, and safe from any thread. */
void activity_count(struct activity *activity, uint64_t done, uint64_t total);

/* Erases the line. It may be called twice, and on an activity that never started. */
void activity_finish(struct activity *activity);

/* Between these two the line is off the screen, so that whole lines can be printed. */
void activity_hide(void);
void activity_reveal(void);
