/* Everything that the full screen holds. chat.c, input.c and frame.c each act on it. */
#pragma once

#include "agentd/ui/screen/approval.h"
#include "agentd/ui/screen/editor.h"
#include "agentd/ui/screen/keys.h"
#include "agentd/ui/screen/picker.h"
#include "agentd/ui/screen/status.h"
#include "agentd/ui/screen/transcript.h"
#include "common/cli/command.h"

/* A conversation is a line of sessions: a sealed log is final, so each follow-up is a new one. */
struct chat {
    struct start_request request; /* For the next task. */
    int channel;                  /* To the session under way, or -1. */
    int64_t started_ms;
    char *task;           /* Until the session has taken it. */
    cJSON *end;           /* The session's "end" event, once it has come. */
    struct buffer queued; /* Follow-ups that wait for the session to finish. */
    struct strings notes; /* What sessions have said as they started, so that it is said once. */
    bool is_queried;      /* The agent waits for a reply. */
    bool is_interrupting;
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
