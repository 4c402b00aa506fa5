/* The developer's compilers, interpreters and package caches, wherever they are installed. */
#pragma once

#include "agentd/session/plan/runtime_directory.h"
#include "agentd/session/plan/visible_paths.h"

/*
 * Shows the known version managers, whatever PATH leads to, the developer's `read_paths`, and the
 * package caches. A read path that is absent or may not be shown is an error.
 */
int toolchains_add(struct visible_paths *visible, const struct strings *read_paths,
                   struct runtime *runtime, struct error *error);

/* Whether a variable only says where a toolchain is, or which version to use. */
bool toolchains_use_variable(const char *name);
