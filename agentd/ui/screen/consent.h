/*
 * Telling a deliberate answer from keys that were meant for something else. An answer is two
 * separate key presses, a choice and Enter, made after the question has been on the screen for a
 * moment with the keyboard still. Any other key starts that wait again. Nothing here does I/O.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { CONSENT_STILL_MS = 600, CONSENT_GAP_MS = 30, CONSENT_NONE = -1 };

struct consent {
    const char *letters; /* The key of each choice. The last choice is the refusal. */
    int64_t since_ms;    /* The last disturbance, or the last choice once it is ready. */
    bool is_ready;
    int chosen; /* An index into `letters`, or CONSENT_NONE. */
};

/* Forgets any choice and starts the wait. Call it whenever the question may have been unseen. */
void consent_restart(struct consent *consent, int64_t now_ms);

/* Call it once the question is on the screen and every waiting key has been read. */
void consent_tick(struct consent *consent, int64_t now_ms);

/* Takes a key, which is `alone` if no other came with it. True if it confirms `chosen`. */
bool consent_press(struct consent *consent, int code, bool alone, int64_t now_ms);
