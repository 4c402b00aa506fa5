/* PostgreSQL, for several replicas. Its URLs are libpq's, and no error quotes one. */
#pragma once

#include "policyd/store/engine.h"

extern const struct engine postgres_engine;
