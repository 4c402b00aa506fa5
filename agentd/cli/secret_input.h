/* Reads a secret without showing it. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"

/*
 * On a terminal, prompts and reads a line with echo off, which Ctrl-C turns back on. Otherwise
 * reads all of standard input. More than `limit` bytes is an error.
 */
int secret_input_read(const char *prompt, size_t limit, struct buffer *secret, struct error *error);
