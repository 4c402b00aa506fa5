/* What a developer may call a lasting workspace. The name is also that of its directory. */
#pragma once

#include "common/base/error.h"

int workspace_name_check(const char *name, struct error *error);
