/*
 * The process that writes logs to sinks. A later ceiling can name any directory, which the confined
 * host could not write to. This process makes only files that are named after a session.
 */
#pragma once

#include "agentd/state/log_sink.h"

/* Returns the channel to it, for one thread. Shutting that down cancels a copy. */
int sink_writer_start(struct error *error);

/* Has it call sink_prepare if `copy` is NULL, and otherwise sink_write. */
int sink_writer_ask(int channel, const struct policy_sink *sink, const struct sink_copy *copy,
                    struct error *error);
