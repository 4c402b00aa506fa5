/* Showing a person what a change of ceilings means, and asking them to agree. */
#pragma once

#include "common/cli/command.h"
#include "common/tuf/compare.h"

bool review_widens(const cJSON *report);
bool review_narrows(const cJSON *report);

/* output_line or output_note. */
typedef void review_printer(const char *format, ...) PRINTF_LIKE(1, 2);

void review_print(const cJSON *report, review_printer *print);

/* Notes the families of actions in which org.zon holds nothing back. */
int review_print_uncapped(const struct tuf_ceilings *ceilings, struct error *error);

/* Succeeds with --yes, or if the person at the terminal agrees. `what` is "this widens ...". */
int review_confirm(const struct cli_call *call, const char *what, struct error *error);
