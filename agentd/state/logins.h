/*
 * What `chock login` has stored: $XDG_STATE_HOME/chock/logins.json, which no sandbox is shown.
 *
 *   {version: 1, latest: NAME, providers: {NAME: {key, kind, base_url, model, context_tokens,
 *    max_output_tokens, max_tokens_field, thinking, prices: {MODEL: {input, output}}}},
 *    tool_secrets: {PROJECT: {NAME: VALUE}}}
 *
 * Every field of a provider is optional. Fields that this release does not know are kept.
 */
#pragma once

#include "common/base/json.h"

enum { LOGINS_KEY_LIMIT = 8192 };

int logins_path(char **path, struct error *error);

/* Gives an empty store if there is no file, and refuses one that other users have access to. */
int logins_read(cJSON **logins, struct error *error);

/* Calls `change` on the store and saves the result, while no other process can do the same. */
int logins_update(int (*change)(cJSON *logins, const void *context, struct error *error),
                  const void *context, struct error *error);

/* The object under a key, made if there is none. */
NEVER_NULL cJSON *logins_section(cJSON *parent, const char *key);

/* Makes a key of text as it was typed or saved; NULL if that is blank. Errors do not repeat it. */
int logins_clean_key(struct buffer *text, char **key, struct error *error);
