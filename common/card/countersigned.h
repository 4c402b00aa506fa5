/* The log names a seal's payload alone, so this is what keeps its signatures from being undone. */
#pragma once

#include "common/crypto/key.h"

/*
 * Whether `later`, an envelope of the same payload that `device` signed, proves all that `earlier`
 * does: each card's signature in it is good, and it drops no card and no certificate.
 */
bool countersigned_supersedes(const char *later, const char *earlier,
                              const struct public_key *device);
