/* The ceilings that someone means to publish, read from their files. */
#pragma once

#include "common/tuf/ceilings.h"

/*
 * Reads one file as org.zon, or a directory with org.zon and groups/NAME.zon, as plain UTF-8. Each
 * must parse; what the parser warns of is printed. The caller finishes `ceilings` either way.
 */
int draft_read(const char *path, struct tuf_ceilings *ceilings, bool *is_directory,
               struct error *error);
