/* Putting a session's question, or the agent's own query, to a person. Nothing here blocks. */
#pragma once

#include "common/base/json.h"

#include <stdio.h>

struct prompt {
    int input;
    FILE *output;
    cJSON *question; /* NULL while none is open. */
    bool has_query;
    bool awaits_text; /* The choice that takes text has been picked. */
    struct buffer typed;
    int64_t deaf_until_ms;
};

/*
 * Shows a "question" message. Whatever was typed before it is thrown away, and so is the rest of a
 * line that was being typed: a command sees each key, and could ask just before the "s" of "ls".
 */
void prompt_open(struct prompt *prompt, const cJSON *question, bool user_is_typing);

/* Shows a "query" message, which is answered with a line of text and approves nothing. */
void prompt_open_query(struct prompt *prompt, const cJSON *query);

/* Call when the input is readable. Gives the "answer" or "reply" message once it is typed, or NULL.
 */
cJSON *prompt_read(struct prompt *prompt);

/* Closes the prompt with this word as the answer, and gives the "answer" message. */
NEVER_NULL cJSON *prompt_answer(struct prompt *prompt, const char *word);

/* Closes the prompt if a "withdrawn" message is about its question, and says whether it was. */
bool prompt_withdraw(struct prompt *prompt, const cJSON *withdrawn);

void prompt_finish(struct prompt *prompt);
