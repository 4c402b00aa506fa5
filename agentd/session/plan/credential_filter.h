/*
 * Takes the credentials out of an agent's managed files, and leaves what restricts the agent.
 * Settings are edited as text and never parsed whole, so a file that is broken stays broken in the
 * same way, and the agent treats it as it would outside. No I/O.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/strings.h"

/* `{0}` is ready for use. */
struct credential_filter {
    bool has_gateway; /* Settings that lead to another model endpoint are then taken out too. */

    struct strings left_out; /* Gains the name of each setting that is taken out. */
    struct buffer commands;  /* Gains the commands of hooks and MCP servers, as they are written. */
};

/* Appends JSON, which may have comments, or TOML, without comments and without such settings. */
void credential_filter_settings(struct credential_filter *filter, const char *text, bool is_toml,
                                struct buffer *out);

/* Appends any text with "withheld" for whatever looks like a token, or is a URL's password. */
void credential_filter_text(const char *text, struct buffer *out);

void credential_filter_finish(struct credential_filter *filter);
