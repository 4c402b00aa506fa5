#include "agentd/ui/screen/chat.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/session/agent/resumed_history.h"
#include "agentd/state/host_client.h"
#include "agentd/ui/lines/client.h"
#include "agentd/ui/lines/dialogue.h"
#include "common/base/channel.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

bool chat_is_running(const struct tui *tui)
{
    return tui->chat.channel >= 0;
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

static void hang_up(struct tui *tui)
{
    struct chat *chat = &tui->chat;
    AUTO_FREE char *task = STEAL(chat->task);
    AUTO_FREE char *queued = buffer_steal(&chat->queued);
    fd_close(&chat->channel);
    json_release(&chat->end);
    chat->is_queried = false;
    chat->is_interrupting = false;
    approval_close(&tui->approval);
    give_back(tui, queued);
    give_back(tui, task);
}

static void start(struct tui *tui, struct start_request *request)
{
    struct error error = {0};
    request->can_ask = true;
    request->full_screen = true;
    tui->chat.started_ms = clock_monotonic_ms();
    tui->chat.channel = host_connect(&error);
    if (tui->chat.channel >= 0) {
        dialogue_tell(tui->chat.channel, start_request_write(request));
        return;
    }
    transcript_say(&tui->transcript, VOICE_ERROR, error.message);
    hang_up(tui);
}

void chat_send(struct tui *tui, const char *text)
{
    struct chat *chat = &tui->chat;
    if (chat->is_queried) {
        chat->is_queried = false;
        transcript_say(&tui->transcript, VOICE_USER, text);
        dialogue_tell(tui->chat.channel, dialogue_reply(text));
    } else if (chat_is_running(tui)) {
        if (!buffer_printf(&chat->queued, "%s%s", chat->queued.length > 0 ? "\n\n" : "", text)) {
            give_back(tui, text);
        }
    } else {
        text_replace(&chat->request.task, text);
        chat->task = xstrdup(text);
        transcript_say(&tui->transcript, VOICE_USER, text);
        start(tui, &chat->request);
    }
}

void chat_apply(struct tui *tui)
{
    struct error error = {0};
    AUTO_START_REQUEST struct start_request request = {0};
    const char *session = tui->chat.request.resume;
    if (session == NULL) {
        transcript_say(&tui->transcript, VOICE_ERROR,
                       "there is no work to apply yet. Give a task, or /resume a conversation");
    } else if (client_make_apply_request(tui->call, session, false, &request, &error) < 0) {
        transcript_say(&tui->transcript, VOICE_ERROR, error.message);
    } else {
        start(tui, &request);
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
    approval_close(&tui->approval);
    dialogue_tell_signal(tui->chat.channel, SIGINT, NULL);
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
        free(STEAL(tui->chat.task));
    } else if (event.kind == FEED_KIND_END) {
        json_release(&tui->chat.end);
        tui->chat.end = json_copy(event.json);
    }
    status_take_event(&tui->status, &event);
    transcript_show(&tui->transcript, &event);
}

static void on_note(struct tui *tui, const cJSON *note)
{
    const char *text = json_string_or(note, "text", "");
    const char *level = json_string(note, "level");
    bool is_starting = tui->chat.task != NULL;
    if (is_starting && strings_contain(&tui->chat.notes, text)) {
        return;
    }
    if (is_starting) {
        strings_add(&tui->chat.notes, text);
    }
    enum voice voice = text_equal(level, "status") ? VOICE_NOTE : VOICE_NEWS;
    transcript_say(&tui->transcript, text_equal(level, "warning") ? VOICE_WARNING : voice, text);
}

static void on_question(struct tui *tui, const cJSON *question)
{
    if (!tui->chat.is_interrupting) {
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

static void on_done(struct tui *tui, const cJSON *done)
{
    const char *outcome = json_string(tui->chat.end, "outcome");
    const char *failure = json_string(done, "error");
    int64_t turns = json_integer(tui->chat.end, "turns", 0);
    bool succeeded = json_integer(done, "status", -1) == 0 && !tui->chat.is_interrupting;
    if (text_equal(outcome, "interrupted")) {
        transcript_say(&tui->transcript, VOICE_WARNING, "interrupted");
    } else if (failure != NULL) {
        transcript_say(&tui->transcript, VOICE_ERROR, failure);
    } else if (turns > 0) {
        AUTO_FREE char *text =
            xasprintf("finished in %" PRId64 " turn%s", turns, turns > 1 ? "s" : "");
        transcript_say(&tui->transcript, VOICE_NOTE, text);
    }
    AUTO_FREE char *next = succeeded ? buffer_steal(&tui->chat.queued) : NULL;
    hang_up(tui);
    if (next != NULL && next[0] != '\0') {
        chat_send(tui, next);
    }
}

void chat_hear(struct tui *tui)
{
    static const struct {
        const char *type;
        void (*handle)(struct tui *tui, const cJSON *body);
    } handlers[] = {
        {MESSAGE_EVENT, on_event},       {MESSAGE_NOTE, on_note},
        {MESSAGE_QUESTION, on_question}, {MESSAGE_WITHDRAWN, on_withdrawn},
        {MESSAGE_QUERY, on_query},       {MESSAGE_DONE, on_done},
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

void chat_forget(struct tui *tui)
{
    continue_from(tui, NULL);
    strings_finish(&tui->chat.notes);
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
    chat_forget(tui);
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

void chat_finish(struct chat *chat)
{
    fd_close(&chat->channel);
    start_request_finish(&chat->request);
    json_release(&chat->end);
    free(chat->task);
    buffer_finish(&chat->queued);
    strings_finish(&chat->notes);
}
