#include "agentd/ui/lines/dialogue.h"

#include "agentd/protocol/session_messages.h"
#include "common/base/channel.h"
#include "common/base/text.h"

void dialogue_tell(int session, cJSON *body)
{
    channel_send(session, body, &(struct error){0});
    json_release(&body);
}

void dialogue_tell_signal(int session, int number, const char *limit)
{
    cJSON *body = message_body(MESSAGE_SIGNAL);
    json_set_integer(body, "number", number);
    json_set_string(body, "limit", limit);
    dialogue_tell(session, body);
}

cJSON *dialogue_answer(const cJSON *question, const char *word)
{
    cJSON *answer = message_body(MESSAGE_ANSWER);
    json_set_integer(answer, "id", json_integer(question, "id", -1));
    json_set_string(answer, "answer", word);
    return answer;
}

cJSON *dialogue_order(const char *text)
{
    static const char *const bare[] = {ORDER_MODEL, ORDER_COMPACT, ORDER_DIFF, ORDER_APPLY};
    const char *verb = ORDER_PROMPT;
    if (text[0] == '!' && text[1] != '[' && text[1] != '\0') { /* "![" starts Markdown. */
        verb = ORDER_COMMAND;
        text++;
    } else if (text_starts_with(text, "/" ORDER_MODEL " ")) {
        verb = ORDER_MODEL;
        text += sizeof("/" ORDER_MODEL);
    } else if (text[0] == '/' && TEXT_IN_ARRAY(text + 1, bare)) {
        verb = text + 1;
        text = "";
    }
    cJSON *order = message_body(MESSAGE_ORDER);
    json_set_string(order, "verb", verb);
    json_set_string(order, "text", text);
    return order;
}

bool dialogue_takes_text(const cJSON *question, const char *word)
{
    return text_equal(json_string(question, "takes_text"), word);
}

cJSON *dialogue_answer_text(const cJSON *question, const char *text)
{
    cJSON *answer = dialogue_answer(question, json_string(question, "takes_text"));
    json_set_string(answer, "text", text);
    return answer;
}

cJSON *dialogue_reply(const char *text)
{
    cJSON *reply = message_body(MESSAGE_REPLY);
    json_set_string(reply, "text", text);
    return reply;
}

size_t dialogue_choices(const cJSON *question, const char *words[DIALOGUE_MOST_CHOICES])
{
    size_t count = 0;
    words[count++] = ANSWER_YES;
    if (!json_is_true(question, "once_only")) {
        words[count++] = ANSWER_SESSION;
    }
    JSON_FOR (choice, json_get(question, "choices")) {
        if (count < DIALOGUE_MOST_CHOICES - 1 && choice->string != NULL &&
            choice->string[0] != '\0') {
            words[count++] = choice->string;
        }
    }
    words[count++] = ANSWER_NO;
    return count;
}

bool dialogue_withdraws(const cJSON *withdrawn, const cJSON *question)
{
    return question != NULL &&
           json_integer(question, "id", -1) == json_integer(withdrawn, "id", -1);
}
