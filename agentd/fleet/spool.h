/* spool/: one file for each seal that the server has yet to acknowledge. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/strings.h"

/* Durable on return. The same seal always gets the same name. */
int spool_add(const char *directory, const char *envelope, size_t length, struct error *error);

/* Adds the paths of the waiting seals, oldest first. */
int spool_list(const char *directory, struct strings *paths, struct error *error);
