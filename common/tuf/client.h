/*
 * The TUF client workflow after the root chain, over files that are already in memory. An update is
 * taken whole or not at all, so a refused one cannot raise the versions that later ones must beat.
 */
#pragma once

#include "common/tuf/ceilings.h"
#include "common/tuf/roots.h"

#define TUF_DECIDED "decided" /* A field of a release's extension. */
#define TUF_DAY_MS (INT64_C(24) * 60 * 60 * 1000)
#define TUF_RENEW_WITHIN_MS (30 * TUF_DAY_MS)

/* A verified release. `{0}` is none, and its number, `targets.version`, is 0. */
struct tuf_release {
    int64_t root_version;          /* Of the root that it was verified under. */
    struct tuf_metadata timestamp; /* These two are empty after tuf_release_read. */
    struct tuf_metadata snapshot;
    struct tuf_metadata targets;
    struct tuf_ceilings ceilings;
};

#define AUTO_TUF_RELEASE CLEANUP(tuf_release_finish)

struct tuf_update {
    const struct tuf_roots *roots;
    int64_t root_version;               /* 0 for the newest root. */
    const struct tuf_release *previous; /* What must not be rolled back; may be NULL. */
    int64_t lowest_release;
    int64_t now_ms;               /* 0 ignores expiry, for a release that was accepted before. */
    const struct strings *groups; /* The device's; NULL takes every ceiling. */
};

/*
 * Verifies timestamp, snapshot, targets and ceilings. A group need not have a ceiling. If
 * groups/default.zon falls to the device and is not among the files, the release is still taken,
 * so that a halt arrives: ask tuf_release_lacks_default before anything runs under it.
 */
int tuf_release_update(const struct tuf_update *update, const cJSON *files,
                       struct tuf_release *release, struct error *error);

/*
 * Verifies release `number` and its ceilings alone, whether or not it is current or has expired.
 * For evidence, and for a release that a server has yet to stamp.
 */
int tuf_release_read(const struct tuf_metadata *root, int64_t number, const struct strings *groups,
                     const cJSON *files, struct tuf_release *release, struct error *error);

/* Fills `ceilings` with the files that `targets` names, and checks no signature. */
int tuf_release_load_ceilings(struct tuf_release *release, const struct strings *groups,
                              const cJSON *files, struct error *error);

/* Whether groups/default.zon falls to a device in these groups, and is not among `ceilings`. */
bool tuf_release_lacks_default(const struct tuf_release *release, const struct strings *groups);

/* The release in which a person chose its ceilings: itself, unless it is a renewal. */
int64_t tuf_release_decided(const struct tuf_release *release);

/* Fails if the root, timestamp, snapshot or targets metadata has expired by `now_ms`. */
int tuf_release_check_expiry(const struct tuf_release *release, const struct tuf_metadata *root,
                             int64_t now_ms, struct error *error);

/* Adds a line for each of root, release and timestamp that has expired or soon will. */
void tuf_release_warnings(const struct tuf_release *release, const struct tuf_metadata *root,
                          int64_t now_ms, struct strings *warnings);

/* Adds its metadata and ceilings to a set of files. */
void tuf_release_export(const struct tuf_release *release, cJSON *files);

void tuf_release_finish(struct tuf_release *release);
