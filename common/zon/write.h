/* Writing ZON. */
#pragma once

#include "common/base/buffer.h"

/* Appends a string literal in plain ASCII, which reads back as `text` whatever that holds. */
void zon_append_string(struct buffer *out, const char *text);
