/* Which escape sequences a command may send to the user's terminal. No I/O. */
#pragma once

#include "agentd/protocol/session_messages.h"
#include "common/base/buffer.h"

/*
 * Each function judges one whole sequence, given without its first ESC or any control character,
 * and appends to `out` what may be sent in its place. Whatever is not listed is dropped.
 */

/* A sequence such as "7" or "(B". */
void escape_judge_short(const char *sequence, struct buffer *out);

/* A control sequence such as "[1;31m". One that sets several modes loses only the unlisted ones. */
void escape_judge_control(const char *sequence, struct buffer *out);

/*
 * A control string such as "]2;title", and the terminator to send after it. Returns the
 * terminal_right bits that the string needs and `rights` lacks.
 */
unsigned escape_judge_string(const struct buffer *string, const char *terminator, unsigned rights,
                             struct buffer *out);
