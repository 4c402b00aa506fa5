/* Reads a ceiling. Private to this directory. */
#pragma once

#include "common/policy/layer.h"
#include "common/zon/zon.h"

/*
 * Fills a new layer, and its `defaults` if the caller made those. After a failure either may be
 * partly filled, and is safe to release.
 */
int policy_parse_ceiling(const struct zon_value *top, struct policy_layer *layer,
                         struct error *error);
