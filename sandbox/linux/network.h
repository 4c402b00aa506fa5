/* A network namespace that leads nowhere. */
#pragma once

#include "common/base/error.h"

/* Enters a new namespace and brings its loopback up. */
int network_enter_namespace(struct error *error);
