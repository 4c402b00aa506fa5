/* ZON's string and character literals. Private to this directory. */
#pragma once

#include "common/zon/scanner.h"

/* Each starts with the cursor on the opening mark: ", \\ and ' in turn. */
int zon_scan_string(struct zon_scanner *scanner, char **text, struct error *error);
NEVER_NULL char *zon_scan_lines(struct zon_scanner *scanner);
int zon_scan_character(struct zon_scanner *scanner, int64_t *character, struct error *error);
