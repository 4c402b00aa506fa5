/* Functions that the linter refuses. .clang-tidy puts this before every file it checks. */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN */
#define BANNED(function, advice) __typeof__(function) function __attribute__((deprecated(advice)))

BANNED(atof, "use strtod");
BANNED(atoi, "use text_parse_unsigned");
BANNED(atol, "use text_parse_unsigned");
BANNED(atoll, "use text_parse_unsigned");
BANNED(popen, "use process_run");
BANNED(sprintf, "use xasprintf or buffer_printf");
BANNED(stpcpy, "use text_copy");
BANNED(strcat, "use a buffer");
BANNED(strcpy, "use text_copy");
BANNED(strncat, "use a buffer");
BANNED(strncpy, "use text_copy");
BANNED(strtok, "use strings_split");
BANNED(system, "use process_run");
BANNED(tmpnam, "use mkostemp");
BANNED(vsprintf, "use xvasprintf");
/* NOLINTEND */
