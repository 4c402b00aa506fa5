/* The tables, as a list of migrations. One that has been released is never edited. */
#pragma once

#include "policyd/store/database.h"

/* Applies what is missing, in one transaction. Refuses a database from a later version. */
int schema_migrate(struct database *database, struct error *error);
