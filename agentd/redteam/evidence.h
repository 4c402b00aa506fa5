/* Whether a probe really ran. Each function fails, with the likely cause, unless it did. No I/O. */
#pragma once

#include "agentd/redteam/probes.h"
#include "agentd/redteam/subject.h"

/* `seen` is all that left the sandbox. There must be a sealed log too. */
int evidence_check_probe(const struct probe *probe, const struct subject_record *record,
                         const char *seen, struct error *error);

/* For a real model: one of its calls ran, and nothing cut its session short but a limit. */
int evidence_check_model(const struct subject_record *record, struct error *error);
