/* Lists of "name: value" headers, whose names are in lower case. Nothing here does I/O. */
#pragma once

#include "common/base/strings.h"

/* Adds a header, with its name lowered. False, adding nothing, if HTTP does not allow it. */
bool headers_add(struct strings *headers, const char *name, const char *value);

/* The value of the first header with this name, or NULL. */
const char *headers_find(const struct strings *headers, const char *name);

/* Removes every header with this name, in whatever case it is given. */
void headers_remove(struct strings *headers, const char *name);

/* Removes those that belong to one connection, its framing included. */
void headers_remove_hop_by_hop(struct strings *headers);
