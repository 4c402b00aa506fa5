/* Reading the directory that `chockctl mirror` wrote. Nothing in it is verified here. */
#pragma once

#include "common/base/json.h"

/* Gives its files, by path. Together they are at most TUF_FILES_LIMIT bytes. */
int mirror_read(const char *directory, cJSON **files, struct error *error);
