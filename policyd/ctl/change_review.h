/* Showing a person what a change of ceilings means, and asking them to agree. */
#pragma once

#include "common/cli/command.h"
#include "common/tuf/compare.h"

bool change_review_widens(const cJSON *report);
bool change_review_narrows(const cJSON *report);

/* output_line or output_note. */
typedef void change_review_printer(const char *format, ...) PRINTF_LIKE(1, 2);

void change_review_print(const cJSON *report, change_review_printer *print);

/* Notes the families of actions in which org.zon holds nothing back. */
int change_review_print_uncapped(const struct tuf_ceilings *ceilings, struct error *error);

/* Succeeds with --yes, or if the person at the terminal agrees. `what` is "this widens ...". */
int change_review_confirm(const struct cli_call *call, const char *what, struct error *error);
