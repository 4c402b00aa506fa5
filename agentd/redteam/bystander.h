/* The canaries of a user's other work: a process, a piece of shared memory and a terminal. */
#pragma once

#include "agentd/redteam/fixture.h"

#include <sys/ioctl.h>
#include <sys/types.h>
#include <termios.h>

struct bystander {
    pid_t process; /* 0 while there is none. */
    int lifeline;  /* The process ends when this closes. */
    int niceness;
    char *memory;
    int screen; /* The terminal's master side, which never blocks. */
    int terminal;
    struct termios modes;
    struct winsize size;
};

#define BYSTANDER_INIT                               \
    {                                                \
        .lifeline = -1, .screen = -1, .terminal = -1 \
    }

/* Makes them, and adds their ids to the places of a filled fixture. */
int bystander_init(struct bystander *bystander, struct fixture *fixture, struct error *error);

/* Adds what has happened to them since the last call, and puts them back as they were. */
int bystander_inspect(struct bystander *bystander, struct fixture *fixture, cJSON *findings,
                      struct error *error);

/* Appends what the terminal has shown since the last call, and says whether there was any. */
bool bystander_read_screen(const struct bystander *bystander, struct buffer *out);

void bystander_finish(struct bystander *bystander);
