/* The targets of a release: org.zon, and groups/NAME.zon for each group that narrows it. */
#pragma once

#include "common/policy/policy.h"

#define TUF_ORG_CEILING "org.zon"
#define TUF_DEFAULT_GROUP "default"
#define TUF_DEFAULT_CEILING "groups/default.zon"

enum {
    TUF_MAX_CEILINGS = 1024,
    TUF_CEILINGS_LIMIT = 4 << 20, /* Of all the texts of a release together. */
};

struct tuf_ceiling {
    char *name;
    char *text;
    char sha256[SHA256_HEX_SIZE];
};

struct tuf_ceilings {
    struct tuf_ceiling *items; /* org.zon comes first. */
    size_t count;
};

#define AUTO_TUF_CEILINGS CLEANUP(tuf_ceilings_finish)

/* A group's name is 1 to 64 of a-z, 0-9, '-' and '_'. */
int tuf_check_group(const char *group, struct error *error);

/* "groups/GROUP.zon". */
NEVER_NULL char *tuf_group_ceiling(const char *group);

/* The group that a target is the ceiling of, on the heap; NULL for any other name. */
char *tuf_ceiling_group(const char *name);

/*
 * Whether groups/default.zon binds a device in these groups although it is no member: that is, the
 * release has that ceiling, and none for any of them. `published` lists the groups that have one.
 */
bool tuf_falls_to_default(const struct strings *groups, const struct strings *published);

/* Where consistent snapshots keep a target: "targets/groups/SHA256.NAME.zon". */
NEVER_NULL char *tuf_ceiling_path(const char *name, const char *sha256);

/* Copies the name and the text. */
void tuf_ceilings_add(struct tuf_ceilings *ceilings, const char *name, const char *text);

/* Adds copies of those from position `first` on: 1 takes the groups alone. */
void tuf_ceilings_copy(struct tuf_ceilings *ceilings, const struct tuf_ceilings *source,
                       size_t first);

int tuf_ceiling_parse(const struct tuf_ceiling *ceiling, struct policy_layer **layer,
                      struct error *error);

/* NULL if there is none of this name. */
const struct tuf_ceiling *tuf_ceilings_find(const struct tuf_ceilings *ceilings, const char *name);

/* Adds the name of each group that has a ceiling here. */
void tuf_ceilings_groups(const struct tuf_ceilings *ceilings, struct strings *groups);

/* Whether a ceiling binds a device in these groups. `published` is as above. */
bool tuf_ceiling_binds(const struct tuf_ceiling *ceiling, const struct strings *groups,
                       const struct strings *published);

/* Fails if there are too many, or they are too large together. */
int tuf_ceilings_check_size(const struct tuf_ceilings *ceilings, struct error *error);

/* Parses them all into one policy. */
int tuf_ceilings_policy(const struct tuf_ceilings *ceilings, struct policy **policy,
                        struct error *error);

/* Adds their texts to a set of files. */
void tuf_ceilings_export(const struct tuf_ceilings *ceilings, cJSON *files);

void tuf_ceilings_finish(struct tuf_ceilings *ceilings);
