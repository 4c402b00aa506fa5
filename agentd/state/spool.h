/*
 * spool/ and heads/: one file for each seal or signed head that the server has yet to acknowledge.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/strings.h"

/* Durable on return. The same seal always gets the same name. */
int spool_add(const char *directory, const char *envelope, size_t length, struct error *error);

/* Adds the paths of the waiting seals, oldest first. */
int spool_list(const char *directory, struct strings *paths, struct error *error);

/* The same two for heads. */
int spool_add_head(const char *directory, const char *envelope, size_t length, struct error *error);
int spool_list_heads(const char *directory, struct strings *paths, struct error *error);
