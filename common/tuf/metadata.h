/*
 * One TUF 1.0 metadata file. A set of repository files is, everywhere, a JSON object from a path
 * such as "metadata/timestamp.json" to that file's exact text.
 */
#pragma once

#include "common/tuf/document.h"

#define TUF_SPEC_VERSION "1.0.31"
#define TUF_EXTENSION "chock" /* Our field in root and targets metadata. */

enum {
    TUF_METADATA_LIMIT = 512 << 10,
    TUF_FILES_LIMIT = 16 << 20, /* Of a message or a file that carries a set of files. */
};

enum tuf_role { TUF_ROOT, TUF_TARGETS, TUF_SNAPSHOT, TUF_TIMESTAMP, TUF_ROLE_COUNT };

struct tuf_metadata {
    enum tuf_role role;
    char *text; /* As it was received. NULL in an empty struct. */
    cJSON *document;
    const cJSON *body;
    char digest[SHA256_HEX_SIZE]; /* See tuf_document_digest. */
    int64_t version;
    int64_t expires_ms;
    const char *org;    /* Both are set in root and targets metadata only. */
    const char *org_id; /* Tells apart organisations of the same name. */
};

#define AUTO_TUF_METADATA CLEANUP(tuf_metadata_finish)

const char *tuf_role_name(enum tuf_role role);

/* "metadata/VERSION.ROLE.json". The timestamp's path has no version. */
NEVER_NULL char *tuf_metadata_path(enum tuf_role role, int64_t version);

/* Checks the form, and no signature. */
int tuf_metadata_parse(enum tuf_role role, const char *text, struct tuf_metadata *metadata,
                       struct error *error);

/* Whether enough different keys that `root` gives the file's role have signed it. */
int tuf_metadata_verify(const struct tuf_metadata *metadata, const struct tuf_metadata *root,
                        struct error *error);

/* How many more of those keys would have to sign it. */
int64_t tuf_metadata_shortfall(const struct tuf_metadata *metadata,
                               const struct tuf_metadata *root);

/* Our field of root or targets metadata. NULL for an empty struct. */
const cJSON *tuf_metadata_extension(const struct tuf_metadata *metadata);

/* Fails if it has expired by `now_ms`. */
int tuf_metadata_check_expiry(const struct tuf_metadata *metadata, int64_t now_ms,
                              struct error *error);

/* Fails unless it names the same organisation as `root`. */
int tuf_metadata_check_org(const struct tuf_metadata *metadata, const struct tuf_metadata *root,
                           struct error *error);

/* Adds its text to a set of files. */
void tuf_metadata_export(const struct tuf_metadata *metadata, cJSON *files);

void tuf_metadata_finish(struct tuf_metadata *metadata);

/* The different keys that hold a role. Keys of a kind that this version lacks are left out. */
struct tuf_role_keys {
    struct public_key keys[TUF_MAX_SIGNATURES];
    const char *ids[TUF_MAX_SIGNATURES]; /* They point into the root. */
    size_t count;
    int64_t threshold;
};

void tuf_role_keys(const struct tuf_metadata *root, enum tuf_role role, struct tuf_role_keys *keys);

/* Whether `root` gives this key the role. */
bool tuf_role_has_key(const struct tuf_metadata *root, enum tuf_role role,
                      const struct public_key *key);

/* Whether `newer` has taken the role away from a key that had it in `older`. */
bool tuf_role_lost_key(const struct tuf_metadata *older, const struct tuf_metadata *newer,
                       enum tuf_role role);
