/*
 * Moving the refs of one of the developer's repositories. `json` is an array of moves: {name,
 * before, after}, where "" is no ref.
 */
#pragma once

#include "agentd/session/apply/real_git.h"
#include "common/base/json.h"

/* Fails with ERROR_MOVED unless each ref holds its "before", or with ERROR_IN_THE_WAY. */
int ref_edit_check(const struct real_git *real, const cJSON *json, struct error *error);

/* Moves all or none. Git holds `lock` open, so that it outlasts us if we are killed. */
int ref_edit_apply(const struct real_git *real, const cJSON *json, int lock, struct error *error);

/* Returns 1 if any ref shows that ref_edit_apply took effect, or 0. */
int ref_edit_began(const struct real_git *real, const cJSON *json, struct error *error);

/*
 * After a ref_edit_apply that may have been cut off, moves the refs forward or back. One that the
 * developer has moved since stays.
 */
int ref_edit_settle(const struct real_git *real, const cJSON *json, bool forward, int lock,
                    struct error *error);
