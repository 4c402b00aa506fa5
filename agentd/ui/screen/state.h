/* Everything that the full screen holds. chat.c, input.c and frame.c each act on it. */
#pragma once

#include "agentd/ui/screen/approval.h"
#include "agentd/ui/screen/editor.h"
#include "agentd/ui/screen/keys.h"
#include "agentd/ui/screen/picker.h"
#include "agentd/ui/screen/status.h"
#include "agentd/ui/screen/transcript.h"
#include "common/cli/command.h"

/* A conversation is one session, which starts with its first order. */
struct chat {
    struct start_request request; /* For the next session. */
    int channel;                  /* To the session, or -1. */
    int64_t started_ms;           /* Of the order under way. */
    char *task;                   /* Until the session has taken it. */
    cJSON *idle;                  /* The session's latest "idle" message. */
    cJSON *attachments;           /* See attachments.h. */
    struct buffer queued;         /* Follow-ups that wait for the order to finish. */
    struct strings last_notes;    /* Of a session that was told to end: they outlast the screen. */
    char *next;                   /* The conversation to turn to after that; "" for a new one. */
    bool is_running;              /* An order is under way. */
    bool is_queried;              /* The agent waits for a reply. */
    bool is_naming_model;         /* The order is /model. */
    bool is_interrupting;
    bool is_ending;
};

struct tui {
    const struct cli_call *call;
    char *root;
    struct chat chat;
    struct status status;
    struct transcript transcript;
    struct editor editor;
    struct approval approval;
    struct picker picker;
    struct keyboard keyboard;
    char *notice;    /* Shown above the editor until the next key. */
    bool warned;     /* The last key was a Ctrl-C that had nothing to stop. */
    bool is_away;    /* The terminal is someone else's. */
    bool is_cramped; /* The window is too small to show anything. */
    bool is_leaving;
};
