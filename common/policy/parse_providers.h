/* Reads a list of providers. */
#pragma once

#include "common/policy/provider.h"
#include "common/zon/read.h"

/*
 * A ceiling goes to every device, so `with_keys` is false for one, and .token and .token_file are
 * errors. After a failure the list may be partly filled, and is safe to finish.
 */
int policy_parse_providers(const struct zon_value *list, bool with_keys,
                           struct policy_providers *providers, struct error *error);
