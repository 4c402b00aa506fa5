/*
 * Claims and invites as people pass them on: one line, "chock-KIND-1.BASE64URL.CHECKSUM", around a
 * JSON object. The checksum catches a line that was cut or mistyped, and is no signature.
 */
#pragma once

#include "common/base/json.h"

#define SETUP_CODE_CLAIM "claim"
#define SETUP_CODE_INVITE "invite"

enum { SETUP_CODE_LIMIT = 64 << 10 };

/* Appends the line, without a newline. */
void setup_code_write(const char *kind, const cJSON *content, struct buffer *out);

/* Reads a code as any editor saves it, even wrapped over several lines. Rewrites `text`. */
int setup_code_parse(const char *kind, struct buffer *text, cJSON **content, struct error *error);

/* Reads a code from standard input: to the end, or on a terminal, one line. */
int setup_code_read_input(const char *kind, cJSON **content, struct error *error);
