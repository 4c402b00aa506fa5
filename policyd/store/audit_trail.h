/* The audit table: who did what to the fleet, and when. Rows are only ever added. */
#pragma once

#include "policyd/store/database.h"

/* Call it in the transaction of the act. It wakes every replica. The last two may be NULL. */
int store_audit(struct database *database, const char *actor, const char *act, const char *subject,
                const char *detail, struct error *error);

/* The rows whose `number` is above `after`, in that order. */
int store_list_audit(struct database *database, int64_t after, int64_t limit, cJSON **rows,
                     struct error *error);
