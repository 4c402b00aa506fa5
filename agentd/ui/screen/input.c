#include "agentd/ui/screen/input.h"

#include "agentd/protocol/session_messages.h"
#include "agentd/ui/lines/dialogue.h"
#include "agentd/ui/screen/attachments.h"
#include "agentd/ui/screen/chat.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define TOO_LONG "A task holds up to 1 MiB. Put this in a file, and name the file"

/* Takes the text, which may be NULL. */
static void notify(struct tui *tui, char *text)
{
    free(tui->notice);
    tui->notice = text;
}

static void show_help(struct tui *tui)
{
    static const char *const keys[][2] = {
        {"Enter", "send. While the agent works, a follow-up waits for it to finish"},
        {"Ctrl-J", "start a new line; also Alt-Enter"},
        {"Esc, Ctrl-C", "interrupt the agent. Its work and its servers stay"},
        {"PgUp, PgDn", "scroll; also the arrows, Home and End"},
        {"Ctrl-P, -N", "bring back what you wrote before"},
        {"Paste", "the path of an image, alone, to attach the image"},
        {"Ctrl-Z", "suspend"},
        {NULL, NULL},
    };
    static const char *const commands[][2] = {
        {"/diff", "show the work that has not been applied"},
        {"/apply", "offer that work now. It is also offered when you leave"},
        {"/model NAME", "go on with another model; or /model PROVIDER NAME"},
        {"/compact", "replace the conversation with a summary"},
        {"/cost", "show the cost so far, and how full the context is"},
        {"!COMMAND", "run a command in the sandbox. The agent sees its output"},
        {"/resume", "go on with an earlier conversation; also Ctrl-R"},
        {"/new", "start a new conversation"},
        {"/quit", "leave; also Ctrl-D"},
        {NULL, NULL},
    };
    transcript_list(&tui->transcript, "Keys", keys);
    transcript_list(&tui->transcript, "Commands", commands);
    tui->transcript.scrolled = false;
}

static void show_cost(struct tui *tui)
{
    const cJSON *idle = tui->chat.idle;
    AUTO_FREE char *cost = status_describe_cost(&tui->status, false);
    AUTO_BUFFER struct buffer text = {0};
    buffer_append_text(&text, cost);
    if (idle != NULL) {
        buffer_printf(&text, ". The conversation takes %" PRId64 " of %" PRId64 " tokens",
                      json_integer(idle, "tokens", 0), json_integer(idle, "context_tokens", 0));
    }
    transcript_say(&tui->transcript, VOICE_NEWS, buffer_text(&text));
    tui->transcript.scrolled = false;
}

static void start_anew(struct tui *tui)
{
    chat_switch(tui, "");
}

static void open_picker(struct tui *tui)
{
    struct error error = {0};
    if (picker_open(&tui->picker, tui->root, &error) < 0) {
        transcript_say(&tui->transcript, VOICE_WARNING, error.message);
    }
}

static void leave(struct tui *tui)
{
    tui->is_leaving = true;
    chat_end(tui);
}

static void run_command(struct tui *tui, const char *name)
{
    static const struct {
        const char *name;
        void (*run)(struct tui *tui);
        bool needs_rest;
    } commands[] = {
        {"/help", show_help, false}, {"/cost", show_cost, false}, {"/resume", open_picker, true},
        {"/new", start_anew, true},  {"/quit", leave, false},     {"/exit", leave, false},
        {"/apply", NULL, false},     {"/diff", NULL, false},      {"/model", NULL, false},
        {"/compact", NULL, false},
    };
    const char *names[ARRAY_LENGTH(commands) + 1] = {0};
    for (size_t index = 0; index < ARRAY_LENGTH(commands); index++) {
        names[index] = commands[index].name;
        if (!text_equal(name, names[index])) {
            continue;
        }
        if (commands[index].run == NULL) {
            chat_send(tui, name);
        } else if (commands[index].needs_rest && tui->chat.is_running) {
            notify(tui, xasprintf("The agent is working. Press Esc before %s", name));
        } else {
            commands[index].run(tui);
        }
        return;
    }
    const char *near = text_suggest(name, names);
    notify(tui, near != NULL ? xasprintf("There is no %s. Did you mean %s?", name, near)
                             : xasprintf("There is no %s. See /help", name));
}

/* A task may start with a path, so only one bare word is a command. */
static void submit(struct tui *tui)
{
    AUTO_FREE char *text = editor_take(&tui->editor);
    if (text[0] == '/' && text[1 + strspn(text + 1, "abcdefghijklmnopqrstuvwxyz")] == '\0') {
        run_command(tui, text);
    } else if (text[0] != '\0') {
        chat_send(tui, text);
    }
}

static bool is_for_text(int code)
{
    return key_is_text(code) || code == PRESS_ENTER || code == PRESS_NEWLINE || code == PRESS_TAB ||
           code == PRESS_PASTE || code == PRESS_PASTE_TOO_LONG;
}

static void insert(struct tui *tui, struct editor *editor, const struct key *key)
{
    AUTO_BUFFER struct buffer typed = {0};
    if (key->code < PRESS_UP) {
        text_append_utf8(&typed, key->code == PRESS_ENTER ? '\n' : (uint32_t)key->code);
    }
    if (key->code == PRESS_PASTE_TOO_LONG ||
        !editor_insert(editor, key->pasted != NULL ? key->pasted : buffer_text(&typed))) {
        notify(tui, xstrdup(TOO_LONG));
    } else if (key->pasted != NULL && editor == &tui->editor &&
               attachments_notice(tui->chat.attachments, key->pasted)) {
        notify(tui, xstrdup("The image goes with your message"));
    }
}

/* Where the terminal marks no paste, an Enter with more keys behind it is a pasted newline. */
static void write_key(struct tui *tui, const struct key *key, bool is_last)
{
    int code = key->code;
    if (code == PRESS_ENTER && is_last) {
        submit(tui);
    } else if (code == PRESS_ESCAPE && tui->chat.is_running && !tui->chat.is_interrupting) {
        chat_interrupt(tui);
    } else if (code == PRESS_CONTROL('R')) {
        run_command(tui, "/resume");
    } else if (code == PRESS_CONTROL('D') && tui->editor.text.length == 0) {
        leave(tui);
    } else if (is_for_text(code)) {
        insert(tui, &tui->editor, key);
    } else if (!editor_press(&tui->editor, code)) {
        transcript_press(&tui->transcript, code);
    }
}

static void pick_key(struct tui *tui, int code)
{
    if (code == PRESS_ENTER) {
        chat_switch(tui, tui->picker.entries[tui->picker.chosen].id);
    }
    if (code == PRESS_ENTER || code == PRESS_ESCAPE || code == PRESS_CONTROL('C') ||
        code == PRESS_CONTROL('D')) {
        picker_close(&tui->picker);
    } else {
        picker_press(&tui->picker, code);
    }
}

static void send_answer(struct tui *tui, cJSON *answer)
{
    if (answer != NULL) {
        approval_close(&tui->approval);
        dialogue_tell(tui->chat.channel, answer);
    }
}

static void write_answer_key(struct tui *tui, const struct key *key, bool is_last)
{
    if ((key->code == PRESS_ENTER && is_last) || key->code == PRESS_ESCAPE) {
        send_answer(tui, approval_end_text(&tui->approval, key->code == PRESS_ENTER));
    } else if (is_for_text(key->code)) {
        insert(tui, &tui->approval.text, key);
    } else {
        editor_press(&tui->approval.text, key->code);
    }
}

static void cancel(struct tui *tui, bool was_warned)
{
    if (tui->chat.is_running) {
        chat_interrupt(tui);
    } else if (tui->approval.question != NULL) {
        send_answer(tui, dialogue_answer(tui->approval.question, ANSWER_INTERRUPTED));
    } else if (tui->editor.text.length > 0) {
        free(editor_take(&tui->editor));
    } else if (was_warned) {
        leave(tui);
    } else {
        tui->warned = true;
        notify(tui, xstrdup("Press Ctrl-C again to leave"));
    }
}

static void handle_key(struct tui *tui, const struct key *key, bool is_last)
{
    struct approval *approval = &tui->approval;
    bool alone = tui->keyboard.count == 1;
    bool was_warned = tui->warned;
    tui->warned = false;
    if (key->code == PRESS_CONTROL('Z')) {
        screen_suspend();
        tui->is_away = true;
    } else if (key->code == PRESS_CONTROL('L')) {
        tui->is_away = true;
    } else if (tui->picker.count > 0) {
        pick_key(tui, key->code);
    } else if (key->code == PRESS_CONTROL('C')) {
        cancel(tui, was_warned);
    } else if (approval->awaits_text) {
        write_answer_key(tui, key, is_last);
    } else if (approval->question != NULL && !approval->awaits_focus &&
               key->code != PRESS_CONTROL('D')) {
        send_answer(tui, approval_press(approval, key->code, alone && !tui->is_cramped));
    } else if (approval->awaits_focus && key->code == PRESS_TAB && alone) {
        approval->awaits_focus = false;
        consent_restart(&approval->consent, clock_monotonic_ms());
    } else {
        write_key(tui, key, is_last);
    }
}

void input_handle(struct tui *tui)
{
    const struct keyboard *keyboard = &tui->keyboard;
    if (keyboard->count > 0) {
        notify(tui, NULL);
    }
    for (size_t index = 0; index < keyboard->count; index++) {
        handle_key(tui, &keyboard->keys[index], index == keyboard->count - 1);
    }
}
