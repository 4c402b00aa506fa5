/* What both front ends say to a session, and how they read its questions. */
#pragma once

#include "common/base/json.h"

/* Sends the message, and releases it. If the session has gone, the next read says so. */
void dialogue_tell(int session, cJSON *body);

/* `limit` names the limit that the signal enforces, or is NULL. */
void dialogue_tell_signal(int session, int number, const char *limit);

/* The "answer" message to a question, and the "reply" message to the agent's own query. */
NEVER_NULL cJSON *dialogue_answer(const cJSON *question, const char *word);
NEVER_NULL cJSON *dialogue_reply(const char *text);

/* The "order" for what a person typed: one of the commands that a session carries out, or a prompt.
 */
NEVER_NULL cJSON *dialogue_order(const char *text);

/* Whether the person must type something with this word, and the "answer" once they have. */
bool dialogue_takes_text(const cJSON *question, const char *word);
NEVER_NULL cJSON *dialogue_answer_text(const cJSON *question, const char *text);

enum { DIALOGUE_MOST_CHOICES = 8 };

/* Gives the words that answer a question, from "yes" to "no", and returns how many there are. */
size_t dialogue_choices(const cJSON *question, const char *words[DIALOGUE_MOST_CHOICES]);

/* Whether a "withdrawn" message is about this question, which may be NULL. */
bool dialogue_withdraws(const cJSON *withdrawn, const cJSON *question);
