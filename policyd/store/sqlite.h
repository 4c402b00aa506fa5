/* SQLite, for a single server. Its URLs are "sqlite:PATH". */
#pragma once

#include "policyd/store/engine.h"

#define SQLITE_SCHEME "sqlite:"

extern const struct engine sqlite_engine;
