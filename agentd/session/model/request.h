/* A conversation as the body of a streaming request. Nothing here does I/O. */
#pragma once

#include "agentd/session/model/conversation.h"

enum {
    THINKING_UNSTATED = 0,
    THINKING_ADAPTIVE = -1,
};

struct request_settings {
    enum protocol protocol;
    const char *model;
    const char *origin; /* Only replies from this origin are echoed in their native form. */
    int64_t max_output_tokens;
    bool completion_tokens; /* Chat calls the limit max_completion_tokens, not max_tokens. */
    int64_t thinking;       /* For Messages: one of the above, or a budget in tokens. */
};

NEVER_NULL cJSON *request_build(const struct request_settings *settings,
                                const struct conversation *conversation);
