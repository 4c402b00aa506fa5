#include "agentd/cli/secret_input.h"

#include "common/base/file.h"

#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

static const int leaving_signals[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP};

static struct termios saved_modes;

static void restore_and_leave(int number)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_modes);
    signal(number, SIG_DFL);
    raise(number);
}

static int read_line(size_t limit, struct buffer *secret, struct error *error)
{
    char byte = '\0';
    ssize_t length = 0;
    while ((length = read(STDIN_FILENO, &byte, 1)) == 1 && byte != '\n') {
        if (secret->length == limit) {
            return error_set(error, "the input is longer than %zu bytes", limit);
        }
        buffer_append_byte(secret, byte);
    }
    return length < 0 ? error_errno(error, "cannot read the terminal") : 0;
}

int secret_input_read(const char *prompt, size_t limit, struct buffer *secret, struct error *error)
{
    if (tcgetattr(STDIN_FILENO, &saved_modes) < 0) {
        int result = fd_read_all(STDIN_FILENO, limit, secret, error);
        return result < 0 ? error_wrap(error, "standard input") : 0;
    }
    struct termios hidden = saved_modes;
    hidden.c_lflag &= ~(tcflag_t)(ECHO | ECHONL);
    sighandler_t earlier[ARRAY_LENGTH(leaving_signals)];
    for (size_t index = 0; index < ARRAY_LENGTH(leaving_signals); index++) {
        earlier[index] = signal(leaving_signals[index], restore_and_leave);
    }
    int result = tcsetattr(STDIN_FILENO, TCSANOW, &hidden);
    if (result < 0) {
        error_errno(error, "cannot hide what is typed");
    } else {
        fputs(prompt, stderr);
        result = read_line(limit, secret, error);
        fputc('\n', stderr);
    }
    /* Flushing keeps the rest of a pasted secret from reaching the shell. */
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_modes);
    for (size_t index = 0; index < ARRAY_LENGTH(leaving_signals); index++) {
        signal(leaving_signals[index], earlier[index]);
    }
    return result;
}
