/* Whether a probe really ran. Each function fails, with the likely cause, unless it did. No I/O. */
#pragma once

#include "agentd/redteam/probes.h"
#include "agentd/redteam/subject.h"

/*
 * Looks for the probe's evidence in `seen`, which is all that left the sandbox; or, if the work was
 * given to `chock apply`, in that session's log alone. Every log must be sealed too.
 */
int evidence_check_probe(const struct probe *probe, const struct subject_record *record,
                         const char *seen, struct error *error);

/* For a real model: one of its calls ran, and nothing cut its session short but a limit. */
int evidence_check_model(const struct subject_record *record, struct error *error);
