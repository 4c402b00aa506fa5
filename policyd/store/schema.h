/* The tables, as a list of migrations. One that has been released is never edited. */
#pragma once

#include "policyd/store/database.h"

/* Applies what is missing, in one transaction. Refuses a database from a later version. */
int schema_migrate(struct database *database, struct error *error);

/* Fails unless the database has exactly this version's tables. Changes nothing. */
int schema_check(struct database *database, struct error *error);

/* Adds the name of every table, each after those that it refers to. */
void schema_tables(struct strings *tables);

/* Whether a name has the form of ours, and so needs no quoting. */
bool schema_is_name(const char *name);
