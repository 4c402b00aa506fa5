/* The content blocks of an editor's prompt. Nothing here does I/O. */
#pragma once

#include "common/base/json.h"

/* Fails unless they are text, links, embedded text and images, with at most 1 MiB of text. */
int prompt_blocks_check(const cJSON *blocks, struct error *error);

/* All but the images as one text: what was typed, with links in place, and then what is embedded.
 */
NEVER_NULL char *prompt_blocks_text(const cJSON *blocks);
