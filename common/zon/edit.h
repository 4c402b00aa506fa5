/* Changes a file that people write, and leaves the rest of it as they saved it. It does no I/O. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

/*
 * Puts `item`, which is ASCII and ends in a comma, first in the list that the NULL-terminated
 * `fields` lead to. Absent fields are made. It only inserts, in the file's own encoding, line ends
 * and indentation. Parse the result before relying on it.
 */
int zon_add_item(const char *file, struct buffer *saved, const char *const *fields,
                 const char *item, struct error *error);
