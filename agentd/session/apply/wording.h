/* Paths and commands, as an apply's messages show them. No I/O. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/strings.h"

/* "a, b, and 7 more", safe on a terminal. */
NEVER_NULL char *wording_name_some(const struct strings *paths);

/* One word for a shell, in quotes if it needs them. */
NEVER_NULL char *wording_quote(const char *text);

/* Appends a heading and indented lines, which must be safe already, to a summary. */
void wording_append_section(struct buffer *out, const char *heading, const struct strings *lines);
