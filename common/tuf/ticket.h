/*
 * Claims and invites as people pass them on: one line, "chock-KIND-1.BASE64URL.CHECKSUM", around a
 * JSON object. The checksum catches a line that was cut or mistyped, and is no signature.
 */
#pragma once

#include "common/base/json.h"

#define TICKET_CLAIM "claim"
#define TICKET_INVITE "invite"

enum { TICKET_LIMIT = 64 << 10 };

/* Appends the line, without a newline. */
void ticket_write(const char *kind, const cJSON *content, struct buffer *out);

/* Reads a ticket as any editor saves it, even wrapped over several lines. Rewrites `text`. */
int ticket_parse(const char *kind, struct buffer *text, cJSON **content, struct error *error);

/* Reads a ticket from standard input: to the end, or on a terminal, one line. */
int ticket_read_input(const char *kind, cJSON **content, struct error *error);
