/* Judging a whole range: its merges, the requirements, and what only shows across commits. */
#pragma once

#include "policyd/audit/match.h"

/* The findings point into the range and the evidence. The caller finishes them either way. */
int judge_range(const struct audit *audit, struct commit_range *range, struct findings *findings,
                struct error *error);
