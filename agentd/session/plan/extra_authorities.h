/* Makes programs in the sandbox trust the extra authorities that the developer's own tools do. */
#pragma once

#include "sandbox/plan.h"

/*
 * If there is a session `authority` (PEM, or NULL), or SSL_CERT_FILE or its like names more, writes
 * them and the system's to one file in `directory`, shows it, and points each tool's variable at
 * it. Only certificates are copied.
 */
int extra_authorities_add_to_plan(const char *directory, const char *authority,
                                  struct sandbox_plan *plan, struct strings *environment,
                                  struct error *error);
