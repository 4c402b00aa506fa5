/* Keys and credentials that have expired or soon will. */
#pragma once

#include "policyd/http/request.h"

/* Adds a {kind, name, expires} for each. Tokens are listed only to an admin. */
int expiries_list(struct request *request, cJSON *list, struct error *error);
