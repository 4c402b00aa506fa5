/* ZON's number literals. Private to this directory. */
#pragma once

#include "common/zon/scanner.h"

/* Reads the integer or float whose first digit is at the cursor. */
int zon_scan_number(struct zon_scanner *scanner, struct zon_value *value, struct error *error);
