/* The list of sealed sessions. Every filter is answered from an index. */
#pragma once

#include "policyd/store/database.h"

/* All of it must hold. NULL and 0 leave a part out, and no text is empty. */
struct session_filter {
    const char *device;
    const char *owner;
    const char *user;
    const char *project;
    const char *outcome;
    int64_t since_ms;   /* Started then or later. */
    int64_t until_ms;   /* Started before then. */
    const char *denied; /* An action, "a.b.*" for those below it, or "*" for any. */
    const char *commit; /* The start of a commit's id. */

    /* The start of a session's or commit's id, or part of a project, user, owner or host name. */
    const char *search;

    bool newest_first;
};

/* The matching rows that come after the one numbered `after`, or from the start if that is 0. */
int store_list_sessions(struct database *database, const struct session_filter *filter,
                        int64_t after, int64_t limit, cJSON **sessions, struct error *error);
