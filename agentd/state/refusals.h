/* What logs say was refused, grouped and counted. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

enum denial_cause {
    DENIED_BY_POLICY, /* `name` is an action. */
    DENIED_BY_RELAY,  /* The action was permitted, and the relay refused for `detail`. */
    DENIED_SYSTEM_CALL,
    DENIED_PATH,
    DENIED_HIDDEN, /* `name` is a path in the project, and `detail` says what hid it. */
};

struct denial {
    enum denial_cause cause;
    char *name;
    char *tool; /* These four may be NULL. */
    char *model;
    char *agent_kind;
    char *detail;
    int64_t count;
    bool is_question; /* When it was last refused, a person's yes would have been enough. */
};

enum { REFUSALS_LIMIT = 2000 };

/* `{0}` is empty. */
struct refusals {
    struct denial *items;
    size_t count;
    int64_t omitted;  /* Refusals of further kinds, past the limit. */
    bool with_hidden; /* Set it to count hidden files too, once for each session. */
};

#define AUTO_REFUSALS CLEANUP(refusals_finish)

/* Counts one log's refusals from this time on, up to any damage. */
int refusals_add_log(struct refusals *refusals, const char *path, int64_t since_ms,
                     struct error *error);

/* Sorts by channel, and then with the most frequent first. */
void refusals_sort(struct refusals *refusals);

/* "program", "network", "file", "mcp", "system call" or "other". */
const char *denial_channel(const struct denial *denial);

/* One line that names the most frequent. It sorts them. */
NEVER_NULL char *refusals_summary(struct refusals *refusals);

void refusals_finish(struct refusals *refusals);
