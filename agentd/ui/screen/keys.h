/* Turning what the terminal sends into keys and pastes. */
#pragma once

#include "common/base/buffer.h"

#include <stdint.h>

/* A key is a Unicode character, a control character such as PRESS_CONTROL('C'), or one of these. */
#define PRESS_CONTROL(letter) ((letter) - '@')
enum {
    PRESS_TAB = '\t',
    PRESS_NEWLINE = '\n', /* Ctrl-J or Alt-Enter. */
    PRESS_ENTER = '\r',
    PRESS_ESCAPE = 0x1B,
    PRESS_BACKSPACE = 0x7F,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_WORD_LEFT,
    PRESS_WORD_RIGHT,
    PRESS_HOME,
    PRESS_END,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_DELETE,
    PRESS_PASTE,
    PRESS_PASTE_TOO_LONG,
    PRESS_OTHER,
};

struct key {
    int code;
    char *pasted; /* For PRESS_PASTE: UTF-8, with no control characters but LF and tab. */
};

enum keyboard_state { KEYBOARD_PLAIN, KEYBOARD_ESCAPED, KEYBOARD_SEQUENCE };

/* Set `paste.limit`, and zero the rest. */
struct keyboard {
    struct key *keys; /* All that had arrived at the last read. A person types one at a time. */
    size_t count;

    enum keyboard_state state;
    char partial[16]; /* Of a character or a sequence. */
    size_t partial_length;
    bool in_paste;
    struct buffer paste;
    int64_t last_input_ms;
};

/* Replaces `keys` with what is waiting now. It does not block. */
void keyboard_read(struct keyboard *keyboard);

void keyboard_finish(struct keyboard *keyboard);

/* Whether a key is a character that can be typed into text. */
bool key_is_text(int code);
