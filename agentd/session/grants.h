/* Showing more of the host in a plan, read-only, without ever showing a credential's place. */
#pragma once

#include "sandbox/plan.h"

struct grants {
    struct sandbox_plan *plan;
    const char *home;
    const char *root;
    struct strings secrets;  /* Nothing at or below these is shown. */
    struct strings too_wide; /* These, and whatever holds them, are never shown whole. */
};

#define AUTO_GRANTS CLEANUP(grants_finish)

/* Borrows the plan and both paths, whose links must be resolved. */
void grants_init(struct grants *grants, struct sandbox_plan *plan, const char *home,
                 const char *root, const struct strings *own_directories);

/* Adds one more file or directory that must not be shown. Takes NULL. */
void grants_keep_secret(struct grants *grants, const char *path);

/* Why a path, whose links are resolved, may not be shown; NULL if it may. */
const char *grants_objection(const struct grants *grants, const char *real);

/* Whether the plan already shows the host's file at this path. */
bool grants_show(const struct grants *grants, const char *path);

/* Recreates the links on the way to `path`. Gives where they lead, or NULL if that may not show. */
char *grants_reach(struct grants *grants, const char *path);

/* Shows a path under every name on the way to it. False if it is absent or may not be shown. */
bool grants_add(struct grants *grants, const char *path);

/* Shows `text` as a file, unless the plan has something of the host's or the project's there. */
void grants_add_text(struct grants *grants, const char *path, const char *text);

/* Masks every secret that lies inside something shown. Call it after the last grant. */
void grants_mask_secrets(struct grants *grants);

void grants_finish(struct grants *grants);
