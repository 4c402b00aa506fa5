/* Wording a request at the gate as a "question" message. */
#pragma once

#include "agentd/session/gate/gate.h"

/*
 * `actions` names what needs a yes, and `verdict` is the narrowest of theirs. Long text is cut with
 * a note, though a reviewer gets more of the subject than a person could read.
 */
NEVER_NULL cJSON *question_create(const struct gate_request *request, const char *actions,
                                  const struct policy_verdict *verdict, const char *session,
                                  bool for_reviewer);
