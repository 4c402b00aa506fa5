/*
 * Makes what an agent says safe to show in an editor, which runs on the host and renders Markdown.
 * It must not fetch an address for the agent, open a file outside the project, or show the agent's
 * words as Chock's. Values have the shapes of version 1 of the protocol. Nothing here does I/O.
 */
#pragma once

#include "common/base/json.h"

/* What the title and the id of each of an agent's tool calls begin with. None of Chock's does. */
#define DISPLAY_AGENT_TITLE "Agent: "
#define DISPLAY_AGENT_ID "agent-"

/* The end of the text so far, for text that comes in pieces. `{0}` is the start. */
struct display_tail {
    char text[8];
};

/* Escapes control characters, and puts a space into whatever would begin an image. */
NEVER_NULL char *display_text(const char *text, struct display_tail *tail);

/* The same on one line, cut to `limit` bytes of the original. */
NEVER_NULL char *display_label(const char *text, size_t limit);

/* Appends a block of code that the text cannot break out of. */
void display_append_code(struct buffer *out, const char *language, const char *text);

/* A content block of text, and the same as an item of a tool call's content. */
NEVER_NULL cJSON *display_block(const char *text);
NEVER_NULL cJSON *display_item(const char *text);

/*
 * Copies the known fields of an agent's object, and marks any tool call in it as the agent's. Gives
 * NULL for what is no object, or is about a path outside `root`.
 */
cJSON *display_clean(const cJSON *object, const char *root);
