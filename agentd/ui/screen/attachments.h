/*
 * Images that the person hands in, by pasting a path or dropping a file on the terminal. Only a
 * paste that is one path and nothing else counts, so that no pasted log or page can name a file.
 */
#pragma once

#include "common/base/json.h"

/* If the paste names an image, adds it to the object `attachments`, and returns true. */
bool attachments_notice(cJSON *attachments, const char *paste);

/* Reads those that a prompt's text still names, and sets its "images". */
int attachments_add_to(const cJSON *attachments, cJSON *order, struct error *error);
