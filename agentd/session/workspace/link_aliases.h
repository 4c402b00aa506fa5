/* The other paths that a pattern names, where the project has links to its own directories. */
#pragma once

#include "common/base/strings.h"

/*
 * With "deploy" a link to "infra", adds "infra/key" for "deploy/key", and so on through any number
 * of links. `links` are paths from `root`, and are read there.
 */
void link_aliases_add(const char *root, const struct strings *links, struct strings *patterns);
