/* A session's question on the screen: what is asked, beside the diff, above the choices. */
#pragma once

#include "agentd/ui/lines/dialogue.h"
#include "agentd/ui/screen/consent.h"
#include "agentd/ui/screen/editor.h"
#include "agentd/ui/screen/page.h"

/* `{0}` is none. */
struct approval {
    cJSON *question;
    struct page page;
    size_t details_start; /* The lines before it are the facts. */
    struct view views[2]; /* The second is in use only when the two are side by side. */
    bool is_split;
    int scrolled; /* The view that the arrows move. */

    const char *words[DIALOGUE_MOST_CHOICES];
    char letters[DIALOGUE_MOST_CHOICES + 1];
    struct consent consent;
    bool was_disturbed;
    bool awaits_text; /* The choice that takes text has been picked, and keys go to `text`. */
    struct editor text;
    bool awaits_focus; /* The user was writing, and keys go on to their text until Tab. */
};

/* Takes a copy of a "question" message. */
void approval_open(struct approval *approval, const cJSON *question, bool user_is_writing);

/* Draws at the bottom of `area`, and returns how many rows that took. */
int approval_draw(struct approval *approval, struct area area);

/* Takes a key as consent_press does. Gives the "answer" message once there is one, or NULL. */
cJSON *approval_press(struct approval *approval, int code, bool alone);

/* Call at Enter or Esc while it awaits text. With no text, it goes back to the choices. */
cJSON *approval_end_text(struct approval *approval, bool is_sent);

void approval_close(struct approval *approval);
