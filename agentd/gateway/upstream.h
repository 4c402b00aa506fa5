/* The provider's side of an exchange: which headers go there, and what comes back. No I/O. */
#pragma once

#include "agentd/gateway/forward.h"
#include "agentd/gateway/turn.h"

/* Sets the URL and the limits, keeps only the known headers, and adds the key. */
void upstream_address(struct forward_exchange *exchange, const struct choice *choice,
                      const struct api_route *route);

/* Takes the rest of the answer through the turn's tap. The arguments are those of `conclude`. */
enum turn_ending upstream_read_answer(struct forward_exchange *exchange, struct turn *turn,
                                      const struct error *failure, struct buffer *out);
