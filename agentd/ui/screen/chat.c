#include "agentd/ui/screen/chat.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/session/agent/resumed_history.h"
#include "agentd/state/host_client.h"
#include "agentd/ui/lines/dialogue.h"
#include "agentd/ui/screen/attachments.h"
#include "common/base/channel.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define MODEL_USAGE "To change it: /model NAME, or /model PROVIDER NAME"

void chat_greet(struct tui *tui)
{
    static const char *const rows[][2] = {
        {"Enter", "give the agent a task. It works in a sandbox, on a copy"},
        {"Ctrl-R", "resume an earlier conversation"},
        {"/help", "list every key and command"},
        {NULL, NULL},
    };
    AUTO_FREE char *root = text_safe(tui->root);
    AUTO_FREE char *heading = xasprintf("Chock " CHOCK_VERSION " in %s", root);
    transcript_list(&tui->transcript, heading, rows);
    if (error_is_set(&tui->status.problem)) {
        transcript_say(&tui->transcript, VOICE_WARNING, tui->status.problem.message);
        transcript_say(&tui->transcript, VOICE_NOTE,
                       "do that in another terminal, or leave with Ctrl-D and come back");
    }
}

/* Text that was not sent goes back before whatever has been written since. */
static void give_back(struct tui *tui, const char *text)
{
    if (text == NULL || text[0] == '\0') {
        return;
    }
    AUTO_FREE char *line = xasprintf("%s%s", text, tui->editor.text.length > 0 ? "\n" : "");
    tui->editor.cursor = 0;
    editor_insert(&tui->editor, line);
    tui->editor.cursor = tui->editor.text.length;
}

static void come_to_rest(struct tui *tui)
{
    struct chat *chat = &tui->chat;
    AUTO_FREE char *queued = buffer_steal(&chat->queued);
    chat->is_running = false;
    chat->is_queried = false;
    chat->is_interrupting = false;
    give_back(tui, queued);
}

static void hang_up(struct tui *tui)
{
    struct chat *chat = &tui->chat;
    AUTO_FREE char *task = STEAL(chat->task);
    AUTO_FREE char *next = STEAL(chat->next);
    fd_close(&chat->channel);
    json_release(&chat->idle);
    chat->is_ending = false;
    approval_close(&tui->approval);
    come_to_rest(tui);
    give_back(tui, task);
    if (next != NULL) {
        chat_switch(tui, next);
    }
}

static void give_order(struct tui *tui, cJSON *order)
{
    tui->chat.is_running = true;
    tui->chat.started_ms = clock_monotonic_ms();
    dialogue_tell(tui->chat.channel, order);
}

static int start(struct chat *chat, const char *title, struct error *error)
{
    chat->request.can_ask = true;
    chat->request.converses = true;
    text_replace(&chat->request.task, title);
    strings_finish(&chat->last_notes);
    chat->channel = host_connect(error);
    if (chat->channel < 0) {
        return -1;
    }
    dialogue_tell(chat->channel, start_request_write(&chat->request));
    return 0;
}

/* With no session yet, /model stands for --provider and --model, and the start decides them. */
static void choose_first_model(struct tui *tui, const char *text)
{
    struct start_request *request = &tui->chat.request;
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, text, strlen(text), ' ');
    if (words.count == 2) {
        text_replace(&request->provider, words.items[0]);
    }
    if (words.count == 1 || words.count == 2) {
        text_replace(&request->model, words.items[words.count - 1]);
        free(STEAL(tui->status.model));
        status_refresh(&tui->status, tui->root, request);
    }
    bool failed = error_is_set(&tui->status.problem);
    transcript_say(&tui->transcript, failed ? VOICE_ERROR : VOICE_NEWS,
                   failed ? tui->status.problem.message
                          : "the status line names the model. " MODEL_USAGE);
}

static int send_order(struct tui *tui, const char *text, cJSON **order, struct error *error)
{
    struct chat *chat = &tui->chat;
    const char *verb = json_string(*order, "verb");
    bool is_prompt = text_equal(verb, ORDER_PROMPT);
    if (chat->is_running) {
        return is_prompt && buffer_printf(&chat->queued, "%s%s",
                                          chat->queued.length > 0 ? "\n\n" : "", text)
                   ? 0
                   : error_set(error, "the agent is working. Wait, or press Esc first");
    }
    transcript_say(&tui->transcript, VOICE_USER, text);
    if (chat->channel < 0 && text_equal(verb, ORDER_MODEL)) {
        choose_first_model(tui, json_string(*order, "text"));
        return 0;
    }
    if (chat->request.resume == NULL && !is_prompt && !text_equal(verb, ORDER_COMMAND)) {
        transcript_say(&tui->transcript, VOICE_ERROR,
                       "there is no conversation yet. Give a task, or /resume one");
        return 0;
    }
    if ((is_prompt && attachments_add_to(chat->attachments, *order, error) < 0) ||
        (chat->channel < 0 && start(chat, text, error) < 0)) {
        return -1;
    }
    JSON_FOR (image, json_get(*order, "images")) {
        AUTO_FREE char *note = xasprintf("with the image %s", json_string(image, "path"));
        transcript_say(&tui->transcript, VOICE_NOTE, note);
    }
    chat->is_naming_model = text_equal(verb, ORDER_MODEL);
    text_replace(&chat->task, text);
    give_order(tui, STEAL(*order));
    return 0;
}

void chat_send(struct tui *tui, const char *text)
{
    struct error error = {0};
    AUTO_JSON cJSON *order = dialogue_order(text);
    if (tui->chat.is_queried) {
        tui->chat.is_queried = false;
        transcript_say(&tui->transcript, VOICE_USER, text);
        dialogue_tell(tui->chat.channel, dialogue_reply(text));
    } else if (send_order(tui, text, &order, &error) < 0) {
        transcript_say(&tui->transcript, VOICE_ERROR, error.message);
        give_back(tui, text);
    }
}

/* The cancel may come too late to close the question, which would then hold up the next. */
static void turn_away(struct tui *tui, const cJSON *question)
{
    if (question != NULL) {
        dialogue_tell(tui->chat.channel, dialogue_answer(question, ANSWER_INTERRUPTED));
    }
}

void chat_interrupt(struct tui *tui)
{
    if (tui->chat.is_interrupting) {
        transcript_say(&tui->transcript, VOICE_NOTE, "the session is left to seal by itself");
        hang_up(tui);
        return;
    }
    tui->chat.is_interrupting = true;
    tui->chat.is_queried = false;
    dialogue_tell(tui->chat.channel, message_body(MESSAGE_CANCEL));
    turn_away(tui, tui->approval.question);
    approval_close(&tui->approval);
}

void chat_end(struct tui *tui)
{
    struct chat *chat = &tui->chat;
    chat->is_ending = chat->channel >= 0;
    if (chat->is_running) {
        dialogue_tell_signal(chat->channel, SIGINT, NULL);
        chat_interrupt(tui);
    } else if (chat->channel >= 0) {
        cJSON *order = message_body(MESSAGE_ORDER);
        json_set_string(order, "verb", ORDER_END);
        give_order(tui, order);
    }
}

/* NULL makes the next task the first. A copy is made clean, or rewound, only once. */
static void continue_from(struct tui *tui, const char *session)
{
    struct start_request *request = &tui->chat.request;
    text_replace(&request->resume, session);
    request->clean = session == NULL && cli_flag(tui->call, "clean");
    request->from_turn = -1;
}

static void on_event(struct tui *tui, const cJSON *message)
{
    struct feed_event event = feed_event_decode(json_get(message, "event"));
    if (event.kind == FEED_KIND_START) {
        continue_from(tui, json_string(event.json, "session"));
    } else if (event.kind == FEED_KIND_TEXT || event.kind == FEED_KIND_CALL) {
        free(STEAL(tui->chat.task));
    } else if (event.kind == FEED_KIND_END) {
        tui->chat.is_interrupting = text_equal(json_string(event.json, "outcome"), "interrupted");
    }
    status_take_event(&tui->status, &event);
    transcript_show(&tui->transcript, &event);
}

static void on_note(struct tui *tui, const cJSON *note)
{
    const char *text = json_string_or(note, "text", "");
    const char *level = json_string(note, "level");
    if (tui->chat.is_ending && !text_equal(level, "status")) {
        strings_add(&tui->chat.last_notes, text);
    }
    enum voice voice = text_equal(level, "status") ? VOICE_NOTE : VOICE_NEWS;
    transcript_say(&tui->transcript, text_equal(level, "warning") ? VOICE_WARNING : voice, text);
}

static void on_question(struct tui *tui, const cJSON *question)
{
    if (tui->chat.is_interrupting) {
        turn_away(tui, question);
    } else {
        approval_open(&tui->approval, question, tui->editor.text.length > 0);
    }
}

static void on_withdrawn(struct tui *tui, const cJSON *withdrawn)
{
    if (dialogue_withdraws(withdrawn, tui->approval.question)) {
        AUTO_FREE char *text = xasprintf("the question is closed: %s",
                                         json_string_or(withdrawn, "why", "it was withdrawn"));
        approval_close(&tui->approval);
        transcript_say(&tui->transcript, VOICE_NOTE, text);
    }
}

static void on_query(struct tui *tui, const cJSON *query)
{
    tui->chat.is_queried = !tui->chat.is_interrupting;
    transcript_say(&tui->transcript, VOICE_MODEL, json_string_or(query, "text", ""));
}

static void show_success(struct tui *tui, const cJSON *idle)
{
    int64_t turns = json_integer(idle, "turns", 0);
    if (json_string(idle, "diff") != NULL) {
        transcript_show_diff(&tui->transcript, json_string(idle, "diff"));
    } else if (turns > 0) {
        AUTO_FREE char *text =
            xasprintf("finished in %" PRId64 " turn%s", turns, turns > 1 ? "s" : "");
        transcript_say(&tui->transcript, VOICE_NOTE, text);
    } else if (tui->chat.is_naming_model) {
        text_replace(&tui->chat.request.provider, json_string(idle, "provider"));
        text_replace(&tui->chat.request.model, json_string(idle, "model"));
        AUTO_FREE char *text =
            xasprintf("the model is %s, from %s. " MODEL_USAGE, json_string_or(idle, "model", ""),
                      json_string_or(idle, "provider", ""));
        transcript_say(&tui->transcript, VOICE_NEWS, text);
    }
}

static void on_idle(struct tui *tui, const cJSON *idle)
{
    struct chat *chat = &tui->chat;
    const char *failure = json_string(idle, "error");
    if (text_equal(json_string(idle, "outcome"), "interrupted")) {
        transcript_say(&tui->transcript, VOICE_WARNING, "interrupted");
    } else if (failure != NULL) {
        transcript_say(&tui->transcript, VOICE_ERROR, failure);
    } else {
        show_success(tui, idle);
    }
    status_take_idle(&tui->status, idle);
    json_release(&chat->idle);
    chat->idle = json_copy(idle);
    free(STEAL(chat->task));
    if (chat->is_ending) {
        return;
    }
    AUTO_FREE char *next =
        failure == NULL && !chat->is_interrupting ? buffer_steal(&chat->queued) : NULL;
    come_to_rest(tui);
    if (next != NULL && next[0] != '\0') {
        chat_send(tui, next);
    }
}

static void on_done(struct tui *tui, const cJSON *done)
{
    const char *failure = json_string(done, "error");
    if (tui->chat.is_interrupting) {
        transcript_say(&tui->transcript, VOICE_WARNING, "interrupted");
    } else if (failure != NULL) {
        transcript_say(&tui->transcript, VOICE_ERROR, failure);
        if (tui->chat.is_ending) {
            strings_add(&tui->chat.last_notes, failure);
        }
    }
    hang_up(tui);
}

void chat_hear(struct tui *tui)
{
    static const struct {
        const char *type;
        void (*handle)(struct tui *tui, const cJSON *body);
    } handlers[] = {
        {MESSAGE_EVENT, on_event},       {MESSAGE_NOTE, on_note},
        {MESSAGE_QUESTION, on_question}, {MESSAGE_WITHDRAWN, on_withdrawn},
        {MESSAGE_QUERY, on_query},       {MESSAGE_IDLE, on_idle},
        {MESSAGE_DONE, on_done},
    };
    struct error error = {0};
    AUTO_MESSAGE struct message message = {0};
    channel_receive(tui->chat.channel, SESSION_MESSAGE_LIMIT, &message, &error);
    for (size_t index = 0; index < ARRAY_LENGTH(handlers); index++) {
        if (text_equal(handlers[index].type, message.type)) {
            handlers[index].handle(tui, message.body);
            return;
        }
    }
    transcript_say(&tui->transcript, VOICE_ERROR,
                   json_string_or(message.body, "message",
                                  "the session ended abruptly. Go on with a follow-up, or see "
                                  "what it did with: chock sessions show last"));
    hang_up(tui);
}

static void forget(struct tui *tui)
{
    continue_from(tui, NULL);
    transcript_finish(&tui->transcript);
    status_reset(&tui->status);
}

/* The user's messages hold notices for the model as well, so the tasks are shown instead. */
static void replay(struct transcript *transcript, const struct resumed_history *history)
{
    const cJSON *task = history->tasks->child;
    for (const cJSON *step = history->steps->child; step != NULL || task != NULL;) {
        if (task != NULL &&
            (step == NULL || json_integer(task, "turn", 0) <= json_integer(step, "turn", 0))) {
            transcript_say(transcript, VOICE_USER, json_string_or(task, "text", ""));
            task = task->next;
        } else {
            transcript_replay(transcript, json_get(step, "message"));
            step = step->next;
        }
    }
}

int chat_resume(struct tui *tui, const char *name, struct error *error)
{
    AUTO_RESUMED_HISTORY struct resumed_history history = {0};
    if (resumed_history_seal_if_crashed(tui->root, name, error) < 0 ||
        resumed_history_load(tui->root, name, &history, error) < 0) {
        return -1;
    }
    /* The command line's --from-turn is for the session that it names, and no other. */
    bool is_named = text_equal(name, tui->chat.request.resume);
    int64_t turn = is_named ? tui->chat.request.from_turn : -1;
    const char *session = history.sessions.items[history.sessions.count - 1];
    forget(tui);
    continue_from(tui, session);
    if (turn >= 0) {
        resumed_history_rewind(&history, turn);
        tui->chat.request.from_turn = turn;
    }
    if (history.model != NULL && !cli_flag(tui->call, "provider") &&
        !cli_flag(tui->call, "model")) {
        tui->status.model = text_safe(history.model);
    }
    replay(&tui->transcript, &history);
    AUTO_FREE char *note = xasprintf("the next task goes on from session %s", session);
    transcript_say(&tui->transcript, VOICE_NOTE, note);
    return 0;
}

void chat_switch(struct tui *tui, const char *name)
{
    struct chat *chat = &tui->chat;
    struct error error = {0};
    if (chat->channel >= 0) {
        text_replace(&chat->next, name);
        chat_end(tui);
        return;
    }
    if (name[0] == '\0') {
        forget(tui);
        chat_greet(tui);
    } else if (chat_resume(tui, name, &error) < 0) {
        transcript_say(&tui->transcript, VOICE_ERROR, error.message);
    }
    for (size_t index = 0; index < chat->last_notes.count; index++) {
        transcript_say(&tui->transcript, VOICE_NEWS, chat->last_notes.items[index]);
    }
}

void chat_finish(struct chat *chat)
{
    fd_close(&chat->channel);
    start_request_finish(&chat->request);
    json_release(&chat->idle);
    json_release(&chat->attachments);
    free(chat->next);
    free(chat->task);
    buffer_finish(&chat->queued);
    strings_finish(&chat->last_notes);
}
