/*
 * How people, and not the server, vouch for a device. A release names enrolment keys, one of those
 * signs an invite's key, and the invite's key signs the device's key. The device signs as well, so
 * that nobody can enrol a key that they do not hold.
 *
 * A chain is {"invite": DOCUMENT, "device": DOCUMENT}.
 */
#pragma once

#include "common/tuf/metadata.h"

/*
 * Fields of a release's extension. A retired key vouches only for the invites and moves that
 * existed when it was retired, which are listed by the first half of their digests.
 */
#define ENROLMENT_KEYS "enrolment_keys"
#define ENROLMENT_RETIRED_KEYS "retired_enrolment_keys"
#define ENROLMENT_RETIRED_DOCUMENTS "retired_documents"

enum {
    ENROLMENT_ID_SIZE = 33, /* With the NUL. */
    ENROLMENT_TEXT_LIMIT = 255,
    INVITE_MAX_GROUPS = 32,
    INVITE_MAX_USES = 1000000,
};

/* The id of a device or an invite: the first half of its key's fingerprint. */
void enrolment_id(const struct public_key *key, char id[ENROLMENT_ID_SIZE]);

/* Fails unless a name is 1 to ENROLMENT_TEXT_LIMIT bytes of UTF-8 that a terminal shows as is. */
int enrolment_check_name(const char *what, const char *name, struct error *error);

/* What an invite says. After parsing, its pointers lead into the document. */
struct invite {
    struct public_key key;
    const char *org;
    const char *org_id;
    const char *owner; /* NULL if it names nobody. */
    struct strings groups;
    bool managed;
    int64_t uses;
    int64_t expires_ms;
    int64_t lowest_release; /* 0 if nothing had been published. */
};

#define AUTO_INVITE CLEANUP(invite_finish)

/* Fails rather than sign what invite_parse would refuse. */
int invite_sign(const struct invite *invite, const struct signer *enrolment_key, cJSON **document,
                struct error *error);

/* Checks the form, and no signature. */
int invite_parse(const cJSON *document, struct invite *invite, struct error *error);
void invite_finish(struct invite *invite);

/* What a chain says. Its pointers lead into the chain. */
struct enrolment {
    const cJSON *invite_document;
    struct invite invite;
    struct public_key key;
    char device[ENROLMENT_ID_SIZE];
    const char *hostname;
    int64_t enrolled_ms; /* By the device's own clock. */
};

#define AUTO_ENROLMENT CLEANUP(enrolment_finish)

int enrolment_sign(const cJSON *invite_document, const struct signer *invite_key,
                   const struct signer *device_key, const char *hostname, int64_t now_ms,
                   cJSON **chain, struct error *error);

/* Verifies the chain from the invite's key down. Anyone can make one that passes this alone. */
int enrolment_parse(const cJSON *chain, struct enrolment *enrolment, struct error *error);

/* The enrolment keys in force under a release. `ids` is left empty. */
void enrolment_role_keys(const struct tuf_metadata *targets, struct tuf_role_keys *keys);

/* Whether an array of key objects holds this key. */
bool enrolment_keys_contain(const cJSON *keys, const struct public_key *key);

/* Whether an enrolment key of verified `targets` metadata vouches for an invite or a move. */
bool enrolment_vouches_for(const struct tuf_metadata *targets, const cJSON *document);

/* Whether a key that `targets` lists as retired has signed the document. */
bool enrolment_key_is_retired(const struct tuf_metadata *targets, const cJSON *document);

/* Verifies the top link: that verified `targets` metadata names the key that signed the invite. */
int enrolment_verify(const struct enrolment *enrolment, const struct tuf_metadata *targets,
                     struct error *error);

void enrolment_finish(struct enrolment *enrolment);
