/* Commit messages that come from a session. No I/O. */
#pragma once

#include "common/base/memory.h"

#include <stdbool.h>

enum { COMMIT_MESSAGE_MAX_BYTES = 64 << 10 };

/*
 * A message that is safe on a terminal and cannot claim a session or an approver: lines that look
 * like our trailers are dropped, and lines that would hide them from git are quoted. It is never
 * empty, and has no final newline.
 */
NEVER_NULL char *commit_message_clean(const char *text);

/* Whether a text has none of the lines that commit_message_clean drops or quotes. */
bool commit_message_is_clean(const char *text);

/* Its first line, cut to `width` bytes between characters. */
NEVER_NULL char *commit_message_subject(const char *message, size_t width);

/* A line cut to about `width` bytes in its middle, since a path's end says most about it. */
NEVER_NULL char *commit_message_abridge(const char *line, size_t width);
