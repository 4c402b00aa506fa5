/* A diff as coloured lines, with signs and line numbers in the margin. */
#pragma once

#include "agentd/ui/screen/page.h"

/* Takes a patch from git, or bare lines that start with + and -. No changed line is left out. */
void diff_add(struct page *page, const char *patch);

/* Shows one piece of text replacing another, in brief: the first lines of those that differ. */
void diff_add_edit(struct page *page, const char *old_text, const char *new_text);
