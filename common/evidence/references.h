/* The names under which a seal is found: its session, its commits' ids, and its patch ids. */
#pragma once

#include "common/evidence/seal.h"

/* Adds the patch id of each commit, and of each apply as a whole. */
void seal_add_patch_ids(const struct seal *seal, struct strings *ids);

/* Adds all three kinds. */
void seal_add_references(const struct seal *seal, struct strings *references);

/* Whether the seal has any of these references, which are sorted. */
bool seal_has_reference(const struct seal *seal, const struct strings *sorted);
