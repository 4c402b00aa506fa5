#include "agentd/ui/screen/rescue.h"

#include "common/base/text.h"

#include <signal.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

static volatile sig_atomic_t is_needed;
static struct termios modes;
static char sequence[512];

static void rescue(int number)
{
    /* A forked host has this handler too, and a stopped job's terminal is the shell's. */
    if (is_needed && tcgetpgrp(STDIN_FILENO) == getpgrp()) {
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
        tcflush(STDIN_FILENO, TCIFLUSH);
        ssize_t written = write(STDOUT_FILENO, sequence, strlen(sequence));
        (void)written;
    }
    raise(number);
}

static bool ends_process(int number)
{
    static const int others[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
    for (size_t index = 0; index < ARRAY_LENGTH(others); index++) {
        if (others[index] == number) {
            return false;
        }
    }
    return true;
}

void rescue_prepare(const char *undo)
{
    tcgetattr(STDIN_FILENO, &modes);
    text_copy(sequence, sizeof(sequence), undo);
    const struct sigaction action = {.sa_handler = rescue, .sa_flags = SA_RESETHAND};
    for (int number = 1; number < NSIG; number++) {
        struct sigaction current;
        if (ends_process(number) && sigaction(number, NULL, &current) == 0 &&
            current.sa_handler != SIG_IGN) {
            sigaction(number, &action, NULL);
        }
    }
}

void rescue_set_needed(bool needed)
{
    is_needed = needed;
}
