/* Choosing an earlier conversation of this project. */
#pragma once

#include "agentd/state/session_list.h"
#include "agentd/ui/screen/screen.h"

struct picker_entry {
    char id[SESSION_ID_SIZE]; /* Of the conversation's last session. */
    char *title;              /* The start of its first task. */
    char *outcome;
    int64_t started_ms;
};

/* `{0}` is closed. The newest comes first. */
struct picker {
    struct picker_entry *entries;
    size_t count;
    size_t chosen;
    int height;
};

/* Fails if there is nothing to choose from. */
int picker_open(struct picker *picker, const char *root, struct error *error);

/* Moves the choice, if this is a key that does. */
void picker_press(struct picker *picker, int code);

void picker_draw(struct picker *picker, struct area area);
void picker_close(struct picker *picker);
