/* An invite that device management has left in a file, for an enrolment with nobody present. */
#pragma once

#include "common/base/error.h"

/* Makes the file standard input. Whoever can read it can pose as a managed device, so only root
 * may. */
int invite_file_open(const char *path, struct error *error);

int invite_file_remove(const char *path, struct error *error);
