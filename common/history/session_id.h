/*
 * Session ids: 14 characters of lower-case Crockford base 32, with 69 random bits. The first is
 * never a hexadecimal digit, so no id or prefix of one can be taken for a commit.
 */
#pragma once

#include <stdbool.h>

enum { SESSION_ID_SIZE = 15 }; /* With the NUL. */

void session_id_generate(char id[SESSION_ID_SIZE]);

/* A valid id is safe as a file name, in a git ref and in a URL. False for NULL. */
bool session_id_is_valid(const char *text);
