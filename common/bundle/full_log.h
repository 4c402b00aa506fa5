/* Checks a session's whole log against a bundle that has verified. */
#pragma once

#include "common/bundle/bundle.h"

/*
 * Reads the log as a stream. It must be an unbroken chain that passes through every signed head of
 * the bundle and ends at the sealed one.
 */
int full_log_verify(int fd, const struct attestation *attestation, struct error *error);
