#include "agentd/ui/screen/keys.h"

#include "agentd/ui/screen/libncurses.h"
#include "agentd/ui/screen/screen.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

/* A paste whose end never comes must not take the keyboard for good. */
enum { PASTE_PATIENCE_MS = 2000 };

bool key_is_text(int code)
{
    return code >= ' ' && code < PRESS_UP && (code < PRESS_BACKSPACE || code > 0x9F);
}

static void emit(struct keyboard *keyboard, int code)
{
    keyboard->state = KEYBOARD_PLAIN;
    keyboard->partial_length = 0;
    if (!keyboard->in_paste) {
        ARRAY_PUSH(keyboard->keys, keyboard->count)->code = code;
    } else if (key_is_text(code) || code == PRESS_TAB || code == '\n' || code == '\r') {
        text_append_utf8(&keyboard->paste, (uint32_t)code);
    }
}

static void end_paste(struct keyboard *keyboard)
{
    bool whole = !keyboard->paste.overflowed;
    keyboard->in_paste = false;
    emit(keyboard, whole ? PRESS_PASTE : PRESS_PASTE_TOO_LONG);
    if (whole) {
        text_normalise_saved(&keyboard->paste, &(struct error){0});
        keyboard->keys[keyboard->count - 1].pasted = buffer_steal(&keyboard->paste);
    }
    buffer_finish(&keyboard->paste);
    keyboard->paste.overflowed = false;
}

/* What terminals agree on and terminfo lacks. `sequence` is what follows the escape. */
static void end_sequence(struct keyboard *keyboard, const char *sequence)
{
    static const struct {
        const char *sequence;
        int code;
    } known[] = {
        {"[A", PRESS_UP},
        {"[B", PRESS_DOWN},
        {"[C", PRESS_RIGHT},
        {"[D", PRESS_LEFT},
        {"[H", PRESS_HOME},
        {"[F", PRESS_END},
        {"[1~", PRESS_HOME},
        {"[4~", PRESS_END},
        {"\r", PRESS_NEWLINE},
        {"b", PRESS_WORD_LEFT},
        {"f", PRESS_WORD_RIGHT},
        {"[1;5D", PRESS_WORD_LEFT},
        {"[1;5C", PRESS_WORD_RIGHT},
        {"[1;3D", PRESS_WORD_LEFT},
        {"[1;3C", PRESS_WORD_RIGHT},
        {"\177", PRESS_CONTROL('W')},
    };
    int code = PRESS_OTHER;
    for (size_t index = 0; index < ARRAY_LENGTH(known); index++) {
        code = text_equal(known[index].sequence, sequence) ? known[index].code : code;
    }
    if (keyboard->in_paste && text_equal(sequence, "[201~")) {
        end_paste(keyboard);
        return;
    }
    keyboard->in_paste |= text_equal(sequence, "[200~");
    emit(keyboard, code);
}

static void take_byte(struct keyboard *keyboard, int byte)
{
    if (byte == PRESS_ESCAPE) {
        keyboard->state = KEYBOARD_ESCAPED;
        keyboard->partial_length = 0;
        return;
    }
    /* Whatever is left of a malformed character ends where the next one begins. */
    if (keyboard->state == KEYBOARD_PLAIN && (byte & 0xC0) != 0x80) {
        keyboard->partial_length = 0;
    }
    if (keyboard->partial_length < sizeof(keyboard->partial) - 1) {
        keyboard->partial[keyboard->partial_length++] = (char)byte;
    }
    keyboard->partial[keyboard->partial_length] = '\0';
    uint32_t character = 0;
    if (keyboard->state == KEYBOARD_PLAIN) {
        if (text_decode_utf8(keyboard->partial, keyboard->partial_length, &character) > 0) {
            emit(keyboard, character == '\b' ? PRESS_BACKSPACE : (int)character);
        }
    } else if (keyboard->state == KEYBOARD_ESCAPED && (byte == '[' || byte == 'O')) {
        keyboard->state = KEYBOARD_SEQUENCE;
    } else if (keyboard->state == KEYBOARD_ESCAPED || byte < ' ' || byte >= '@') {
        end_sequence(keyboard, keyboard->partial);
    }
}

static int translate(int code)
{
    static const int known[][2] = {
        {KEY_UP, PRESS_UP},         {KEY_DOWN, PRESS_DOWN},
        {KEY_LEFT, PRESS_LEFT},     {KEY_RIGHT, PRESS_RIGHT},
        {KEY_HOME, PRESS_HOME},     {KEY_END, PRESS_END},
        {KEY_PPAGE, PRESS_PAGE_UP}, {KEY_NPAGE, PRESS_PAGE_DOWN},
        {KEY_DC, PRESS_DELETE},     {KEY_BACKSPACE, PRESS_BACKSPACE},
        {KEY_ENTER, PRESS_ENTER},   {KEY_BTAB, PRESS_TAB},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(known); index++) {
        if (known[index][0] == code) {
            return known[index][1];
        }
    }
    return PRESS_OTHER;
}

/* Terminfo gives these keys codes that vary, so they are left to end_sequence. */
static void take_code(struct keyboard *keyboard, int code)
{
    AUTO_FREE char *sequence = code > KEY_MAX ? keybound(code, 0) : NULL;
    if (sequence != NULL && sequence[0] == PRESS_ESCAPE) {
        end_sequence(keyboard, sequence + 1);
    } else if (code != KEY_RESIZE) {
        emit(keyboard, translate(code));
    }
}

static void forget_keys(struct keyboard *keyboard)
{
    for (size_t index = 0; index < keyboard->count; index++) {
        free(keyboard->keys[index].pasted);
    }
    free(STEAL(keyboard->keys));
    keyboard->count = 0;
}

/* ncurses reads a byte at a time, and a paste holds nothing for it to translate. */
static void read_paste(struct keyboard *keyboard)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    unsigned char bytes[4096];
    ssize_t count = 0;
    while (keyboard->in_paste && poll(&input, 1, 0) > 0 &&
           (count = read(input.fd, bytes, sizeof(bytes))) > 0) {
        for (ssize_t index = 0; index < count; index++) {
            take_byte(keyboard, bytes[index]);
        }
    }
}

void keyboard_read(struct keyboard *keyboard)
{
    forget_keys(keyboard);
    for (int code = 0; (code = screen_read()) >= 0;) {
        keyboard->last_input_ms = clock_monotonic_ms();
        if (code > UINT8_MAX) {
            take_code(keyboard, code);
        } else {
            take_byte(keyboard, code);
        }
        read_paste(keyboard);
    }
    /* ncurses has already waited for the rest of a sequence. */
    if (keyboard->state == KEYBOARD_ESCAPED && !keyboard->in_paste) {
        emit(keyboard, PRESS_ESCAPE);
    }
    if (keyboard->in_paste && clock_monotonic_ms() - keyboard->last_input_ms > PASTE_PATIENCE_MS) {
        end_paste(keyboard);
    }
}

void keyboard_finish(struct keyboard *keyboard)
{
    forget_keys(keyboard);
    buffer_finish(&keyboard->paste);
}
