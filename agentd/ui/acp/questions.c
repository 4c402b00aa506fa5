#include "agentd/ui/acp/questions.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/ui/lines/dialogue.h"
#include "common/base/text.h"

enum { SUBJECT_IN_TITLE = 160 };

static const struct {
    const char *word;
    const char *kind;
    const char *name; /* NULL to use the question's own help. */
} known_choices[] = {
    {ANSWER_YES, "allow_once", "allow"},
    {ANSWER_SESSION, "allow_always", "allow for this session"},
    {"always", "allow_always", NULL},
    {ANSWER_NO, "reject_once", "refuse"},
};

/* An editor's buttons take no text, so a choice that needs some is left out. */
static cJSON *list_options(const cJSON *question)
{
    const char *words[DIALOGUE_MOST_CHOICES];
    size_t count = dialogue_choices(question, words);
    cJSON *options = json_array();
    for (size_t index = 0; index < count; index++) {
        const char *kind = "allow_once";
        const char *name = json_string_or(json_get(question, "choices"), words[index], "");
        for (size_t known = 0; known < ARRAY_LENGTH(known_choices); known++) {
            if (text_equal(known_choices[known].word, words[index])) {
                kind = known_choices[known].kind;
                name = known_choices[known].name != NULL ? known_choices[known].name : name;
            }
        }
        if (!dialogue_takes_text(question, words[index])) {
            AUTO_FREE char *label = display_label(name, SUBJECT_IN_TITLE);
            AUTO_FREE char *marked = xasprintf("Chock: %s", label);
            cJSON *option = json_push(options, wire_object("optionId", words[index]));
            json_set_string(option, "kind", kind);
            json_set_string(option, "name", marked);
        }
    }
    return options;
}

static char *describe(const cJSON *question)
{
    static const char *const fields[][2] = {
        {"Action", "action"}, {"For", "subject"}, {"Reason", "reason"}, {"Asker", "asker"}};
    AUTO_BUFFER struct buffer facts = {0};
    struct buffer text = {0};
    for (size_t index = 0; index < ARRAY_LENGTH(fields); index++) {
        if (json_string(question, fields[index][1]) != NULL) {
            AUTO_FREE char *line = text_safe(json_string(question, fields[index][1]));
            buffer_printf(&facts, "%-8s%s\n", fields[index][0], line);
        }
    }
    const char *summary = json_string(question, "summary");
    display_append_code(&text, "", buffer_text(&facts));
    if (summary != NULL) {
        display_append_code(&text, "", summary);
    }
    if (json_string(question, "details") != NULL) {
        display_append_code(&text, summary != NULL ? "diff" : "", json_string(question, "details"));
    }
    return buffer_steal(&text);
}

static cJSON *describe_call(const cJSON *question, const char *status)
{
    AUTO_FREE char *action = display_label(json_string_or(question, "action", ""), WIRE_NAME_LIMIT);
    AUTO_FREE char *subject =
        display_label(json_string_or(question, "subject", ""), SUBJECT_IN_TITLE);
    AUTO_FREE char *title =
        xasprintf("Chock asks: %s%s%s", action, subject[0] != '\0' ? ", for " : "", subject);
    cJSON *call = wire_object("toolCallId", json_string(question, "call"));
    json_set_string(call, "title", title);
    json_set_string(call, "kind", "other");
    json_set_string(call, "status", status);
    return call;
}

static void show_call(struct panel *panel, const char *kind, const char *status)
{
    cJSON *update = describe_call(panel->question, status);
    json_set_string(update, "sessionUpdate", kind);
    panel_update(panel, update);
}

void questions_ask(struct panel *panel, const cJSON *question)
{
    if (panel->is_closing || (panel->is_cancelled && panel->prompt != NULL)) {
        dialogue_tell(panel->session, dialogue_answer(question, ANSWER_INTERRUPTED));
        return;
    }
    if (panel->backlog != NULL) {
        panel_opened(panel, json_object());
    }
    char unique[SESSION_ID_SIZE];
    session_id_generate(unique);
    AUTO_FREE char *id = xasprintf("chock-%s", unique);
    AUTO_FREE char *text = describe(question);
    json_release(&panel->question);
    panel->question = json_copy(question);
    json_set_string(panel->question, "call", id);
    show_call(panel, "tool_call", "pending");
    panel_report_state(panel, "requires_action");
    cJSON *call = describe_call(panel->question, "pending");
    json_push(json_set(call, "content", json_array()), display_item(text));
    panel->question_id = panel_request_permission(panel, call, list_options(question));
    if (panel->question_id == 0) {
        questions_withdraw(panel, "the question is too large for an editor");
    }
}

static void conclude(struct panel *panel, const char *word, const char *status)
{
    cJSON *answer = dialogue_answer(panel->question, word);
    json_set_bool(answer, "in_editor", true);
    dialogue_tell(panel->session, answer);
    show_call(panel, "tool_call_update", status);
    panel_report_state(panel, "running");
    json_release(&panel->question);
}

const char *questions_selected(const cJSON *response)
{
    const cJSON *outcome = json_get(json_get(response, "result"), "outcome");
    return text_equal(json_string(outcome, "outcome"), "selected")
               ? json_string(outcome, "optionId")
               : NULL;
}

void questions_take_answer(struct panel *panel, const cJSON *response)
{
    if (panel->question == NULL || json_integer(response, "id", -1) != panel->question_id) {
        return;
    }
    AUTO_JSON cJSON *options = list_options(panel->question);
    const char *word = questions_selected(response);
    word = word != NULL && json_find(options, "optionId", word) != NULL ? word : ANSWER_NO;
    conclude(panel, word, text_equal(word, ANSWER_NO) ? "failed" : "completed");
}

void questions_withdraw(struct panel *panel, const char *why)
{
    if (panel->question == NULL) {
        return;
    }
    panel_withdraw_request(panel->question_id);
    conclude(panel, ANSWER_INTERRUPTED, "failed");
    if (why != NULL) {
        panel_note(panel, why, "", NULL);
    }
}
