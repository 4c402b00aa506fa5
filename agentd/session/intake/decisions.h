/* What is to become of single paths of a lasting copy, and what stands in the way. No I/O. */
#pragma once

#include "common/base/strings.h"

enum decision_kind {
    DECISION_KEEP, /* As the workspace has it. */
    DECISION_TAKE, /* As the developer has it, which may be absent. */
    DECISION_REMOVE,
    DECISION_MOVE_IN, /* `source` is a file that git made, from the top of the workbench. */
    DECISION_WRITE,   /* `source` is the text. */
};

struct decision {
    char *path; /* From the project's root. */
    enum decision_kind kind;
    char *source;
};

/* `{0}` is empty. */
struct decisions {
    struct decision *items;
    size_t count;
    struct strings conflicts; /* Files, and phrases such as "the branch main". */
    struct strings merged;    /* The prefixes of repositories whose files git has merged. */
};

#define AUTO_DECISIONS CLEANUP(decisions_finish)

/* Decides `path` below `prefix`. No path is decided twice. */
void decisions_add(struct decisions *decisions, const char *prefix, const char *path,
                   enum decision_kind kind, const char *source);

void decisions_sort(struct decisions *decisions);

/* After sorting: the decision for a path, or NULL. */
const struct decision *decisions_find(const struct decisions *decisions, const char *path);

void decisions_finish(struct decisions *decisions);
