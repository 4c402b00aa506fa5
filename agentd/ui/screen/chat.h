/* The full screen as a client of the session socket. It has one session at a time. */
#pragma once

#include "agentd/ui/screen/state.h"

/* Replies to the agent's question, queues a follow-up, or gives the order that the text stands for.
 */
void chat_send(struct tui *tui, const char *text);

/* Stops the order under way. Asked again, it hangs up, and the session seals by itself. */
void chat_interrupt(struct tui *tui);

/* Ends the session, if there is one. An idle session first offers its work. */
void chat_end(struct tui *tui);

/* After chat_end, turns to the conversation of this session, or with "" to a new one. */
void chat_switch(struct tui *tui, const char *name);

/* Call when the channel is readable. */
void chat_hear(struct tui *tui);

/* Shows the verified history of a session, named as a user names it, and goes on from there. */
int chat_resume(struct tui *tui, const char *name, struct error *error);

/* Says what a new conversation starts with. */
void chat_greet(struct tui *tui);

void chat_finish(struct chat *chat);
