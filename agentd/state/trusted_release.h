/* trust.json: the roots and the last good release, replaced as one, and verified on every load. */
#pragma once

#include "common/tuf/client.h"

struct trusted_release {
    struct tuf_roots roots;
    struct tuf_release release; /* Empty until one is verified. */
    struct strings groups;
    struct policy *policy; /* Of the release's ceilings. NULL if there are none to be read. */
    struct error fault;    /* Why the file was discarded, or a ceiling is unreadable or absent. */
};

/* Fails only for a bad `pinned_root`. A bad file gives a trust with no release, and a `fault`. */
int trusted_release_load(const char *directory, const char *pinned_root,
                         struct trusted_release *trusted, struct error *error);

/*
 * Verifies what a server offers, {"files", "groups"}, stores it, and only then adopts it. Files
 * that are already held are added to the offer. After a failure the previous release still binds,
 * though newer roots that verified are kept.
 */
int trusted_release_update(struct trusted_release *trusted, const char *directory, cJSON *offer,
                           int64_t lowest_release, int64_t now_ms, struct error *error);

/* For a new device: stores the roots in `files` that follow from the pinned one, and no release. */
int trusted_release_keep_roots(const char *directory, const char *pinned_root, const cJSON *files,
                               struct error *error);

/* Fails if any of the metadata has expired. There must be a release. */
int trusted_release_check_expiry(const struct trusted_release *trusted, int64_t now_ms,
                                 struct error *error);

/* From path to SHA-256, at most `limit` of the held files that a server need not send again. */
NEVER_NULL cJSON *trusted_release_digests(const struct trusted_release *trusted, size_t limit);

void trusted_release_finish(struct trusted_release *trusted);
