/* An audit's result as JSON, which the forms for people are then printed from. */
#pragma once

#include "policyd/audit/finding.h"

enum { REPORT_VERSION = 1 };

NEVER_NULL cJSON *report_create(const char *base, const char *head,
                                const struct findings *findings);

/* Each prints on standard output. */
void report_print_text(const cJSON *report);
void report_print_markdown(const cJSON *report);
