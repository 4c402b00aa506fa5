/* The tools by which an agent turns to the user. See tools.h. */
#pragma once

#include "agentd/session/agent/tools.h"
#include "agentd/session/apply/offer.h"

tool_function user_tools_ask;

tool_function user_tools_request_action;

/* Ends everything that runs in the copy, and takes its last checkpoint. */
void user_tools_quiesce(struct agent *agent);

/* After that, offers the work and tells the client. Returns as apply_request does. */
int user_tools_offer_work(struct agent *agent, const char *tool, enum apply_result *result,
                          struct error *error);

/*
 * The same in mid-session: whatever runs in the sandbox carries on afterwards. A hook's refusal is
 * an error. What hooks say is appended to `notes`.
 */
int user_tools_offer_so_far(struct agent *agent, const char *tool, enum apply_result *result,
                            struct buffer *notes, struct error *error);
