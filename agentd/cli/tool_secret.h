/* The --tool-secret form of `chock login`. */
#pragma once

#include "common/base/error.h"

/* Reads a value from the user and stores it for this project, or removes the stored one. */
int tool_secret_log_in(const char *name, bool remove, struct error *error);
