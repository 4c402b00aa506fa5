/* The full screen as a client of the session socket. It starts one session at a time. */
#pragma once

#include "agentd/ui/screen/state.h"

bool chat_is_running(const struct tui *tui);

/* Replies to the agent's question, queues a follow-up, or starts a session. */
void chat_send(struct tui *tui, const char *text);

/* Starts a session that offers the conversation's kept work again. */
void chat_apply(struct tui *tui);

/* Asks the session to stop. Asked again, it hangs up, and the session seals by itself. */
void chat_interrupt(struct tui *tui);

/* Call when the channel is readable. */
void chat_hear(struct tui *tui);

/* Shows the verified history of a session, named as a user names it, and goes on from there. */
int chat_resume(struct tui *tui, const char *name, struct error *error);

/* Clears the screen, and makes the next task the first. */
void chat_forget(struct tui *tui);

void chat_finish(struct chat *chat);
