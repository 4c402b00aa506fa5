/* Git's commit objects, and what their messages claim about sessions. No I/O. */
#pragma once

#include "common/base/strings.h"
#include "common/crypto/key.h"

#define TRAILER_SESSION "Chock-Session"
#define TRAILER_APPLIED_IN "Chock-Applied-In"
#define TRAILER_APPROVER "Approved-by"

/* What TRAILER_APPROVER says where no person had to approve. */
#define APPROVER_POLICY "policy"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

enum { OBJECT_ID_SIZE = 65 }; /* SHA-256 in hexadecimal, and a NUL. */

/* Whether `text` is a whole SHA-1 or SHA-256 id. False for NULL. */
bool object_id_is_valid(const char *text);

/* The id that git gives an object, in a repository whose ids have so many digits. */
int object_name(const char *type, const struct buffer *object, size_t digits,
                char id[OBJECT_ID_SIZE], struct error *error);

/* Whether a text is "NAME <ADDRESS> SECONDS +HHMM", as after "author". False for NULL. */
bool commit_author_is_valid(const char *text);

struct commit_draft {
    const char *tree;              /* Its length says which hash the repository uses. */
    const struct strings *parents; /* NULL for none. */
    const char *author;            /* With a date. NULL for the committer, at the same time. */
    const char *committer;         /* "NAME <ADDRESS>". */
    int64_t time_ms;
    const char *message;
};

/* Appends the object, signed unless `signer` is NULL, and gives the id that git will give it. */
int commit_compose(const struct commit_draft *draft, const struct signer *signer,
                   struct buffer *object, char id[OBJECT_ID_SIZE], struct error *error);

/* One paragraph's trailers. A NULL field is one that it lacks. */
struct claim {
    char *session;
    char *applied_in;
    char *approver;
};

/* The session whose seal should name the commit. */
const char *claim_sealer(const struct claim *claim);

enum { COMMIT_MAX_CLAIMS = 64 };

struct commit {
    char id[OBJECT_ID_SIZE];
    char sha256[SHA256_HEX_SIZE]; /* Of the object, as a seal names it. */
    char tree[OBJECT_ID_SIZE];
    struct strings parents;
    char *subject;

    /*
     * Each different one, from anywhere in the message, since a squash moves and indents them.
     * Other tools write TRAILER_APPROVER too, so it counts only beside one of the others.
     */
    struct claim *claims;
    size_t claim_count;
    bool has_more_claims;

    /* Empty until they are computed (see commit_range.h), and for a merge or an empty commit. */
    char patch_id[OBJECT_ID_SIZE];
    char change_id[SHA256_HEX_SIZE];
};

#define AUTO_COMMIT CLEANUP(commit_finish)

/* The caller finishes `commit` either way. */
int commit_parse(const char *id, const char *object, size_t length, struct commit *commit,
                 struct error *error);

void commit_finish(struct commit *commit);
