/* An agent's own question to the user, answered with a line of text. It approves nothing. */
#pragma once

#include "agentd/ui/lines/prompt.h"

/* `{0}` is none. It borrows a prompt's terminal. */
struct query {
    bool open;
    struct buffer typed;
};

/* Shows a "query" message. */
void query_open(struct query *query, const struct prompt *prompt, const cJSON *message);

/* Call when the input is readable. Gives a "reply" message and closes the query, or NULL. */
cJSON *query_read(struct query *query, const struct prompt *prompt);
