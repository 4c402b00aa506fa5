/* A list's items as lines for other programs, written as each page arrives. */
#pragma once

#include "common/base/json.h"

/*
 * Each prints a row of RFC 4180 CSV: the NULL-terminated `fields`, or an item's values for them.
 * Text that a spreadsheet would take for a formula gains a leading apostrophe, and control
 * characters are escaped as they are for a terminal.
 */
void csv_print_heading(const char *const *fields);
void csv_print_row(const cJSON *item, const char *const *fields);
