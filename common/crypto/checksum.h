/* A field that shows damage to a stored JSON object that nobody signs. It stops no forger. */
#pragma once

#include "common/base/json.h"

/* Sets "checksum" to the SHA-256 of the other fields. */
void checksum_add(cJSON *object);

/* Takes that field out, and fails if it is wrong. An object that has none passes. */
int checksum_take(cJSON *object, struct error *error);
