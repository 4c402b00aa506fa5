/* Reads chock.zon. Private to this directory. */
#pragma once

#include "common/policy/layer.h"
#include "common/zon/zon.h"

/* Fills a new layer. After a failure it may be partly filled, and is safe to release. */
int policy_parse_project(const struct zon_value *top, struct policy_layer *layer,
                         struct error *error);
