/* Finds what parses in a ceiling, and yet would not do what its author means. */
#pragma once

#include "policyd/ctl/draft.h"

/* Prints each rule of the draft that can match nothing: as an error, and fails, if `refuse`. */
int ceiling_lint_check_draft(const struct draft *draft, bool refuse, struct error *error);

/*
 * Likewise for the ceilings of a release. It refuses only those that are not in `published`, since
 * what is published must stay renewable, and warns of the others. Unreadable ones are passed over.
 */
int ceiling_lint_check_release(const struct tuf_ceilings *ceilings,
                               const struct tuf_ceilings *published, struct error *error);

/* Only warns, of each ceiling but the one called `except`, which may be NULL. */
void ceiling_lint_warn_of_published(const struct tuf_ceilings *ceilings, const char *except);

#define CEILING_LINT_UNPRICED "no model can run under a budget that has no .prices"

/*
 * Fails if the ceilings cannot bind together, and warns of each budget that would not work. Sets
 * `is_unpriced` if one has no prices. The ceilings start with org.zon.
 */
int ceiling_lint_check_budgets(const struct tuf_ceilings *ceilings, bool *is_unpriced,
                               struct error *error);
