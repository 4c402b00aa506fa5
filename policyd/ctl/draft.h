/* The ceilings that someone means to publish, read from their files. */
#pragma once

#include "common/tuf/ceilings.h"

/* clang-format off */
#define DRAFT_AS_OPTION \
    {.name = "as", .value = "NAME", .help = "take FILE for org.zon or groups/NAME.zon, wherever it is"}
/* clang-format on */

struct draft {
    struct tuf_ceilings ceilings; /* Those of a directory, or else just one, of either kind. */
    struct strings paths;         /* The file of each. */
    bool is_whole;                /* A directory replaces every ceiling, and a file only one. */
    bool is_guessed; /* Nothing but the lack of a sign says that the file is org.zon. */
};

#define AUTO_DRAFT CLEANUP(draft_finish)

/*
 * Reads a directory with org.zon and groups/NAME.zon, or one file, as plain UTF-8. A file is the
 * ceiling that `name` says. If that is NULL, one in a directory called groups is that group's, and
 * any other is org.zon. Each must parse; what the parser warns of is printed. The caller finishes
 * `draft` either way.
 */
int draft_read(const char *path, const char *name, struct draft *draft, struct error *error);

/*
 * Gives the ceilings that result from putting the draft in place of `current`, which may be empty.
 * Fails if they lack org.zon, or if a file was taken for org.zon and has the name of a group.
 */
int draft_apply(const struct draft *draft, const struct tuf_ceilings *current,
                struct tuf_ceilings *result, struct error *error);

void draft_finish(struct draft *draft);
