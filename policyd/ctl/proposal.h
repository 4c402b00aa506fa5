/*
 * A change to the repository on its way to the server: a new release, a new root, or both. One that
 * lacks signatures travels between people as a file, with all that they need to check it offline.
 */
#pragma once

#include "policyd/ctl/profile.h"

#define PROPOSAL_LIFETIME "90d"

/* clang-format off */
#define PROPOSAL_OPTIONS \
    {.name = "out", .value = "FILE", .help = "publish nothing, and write FILE for others to sign"}, \
    KEYRING_OPTIONS
#define PROPOSAL_EXPIRES_OPTION \
    {.name = "expires", .value = "DURATION", .help = "the release's lifetime; default " PROPOSAL_LIFETIME}
#define PROPOSAL_BASE_OPTION \
    {.name = "base", .value = "N", .help = "go ahead only if the latest release is N"}
/* clang-format on */

struct proposal {
    struct profile profile;
    int64_t base;               /* The server's latest release, when this was made. */
    struct tuf_release current; /* Verified; empty if nothing is published. */
    struct tuf_metadata root;   /* Either of these two may be empty. */
    struct tuf_release next;
    cJSON *enrolment; /* The fields on enrolment and the log that the next release gets. */
    bool is_rollback; /* Its ceilings were published before. In a file, that is the proposer's word.
                       */
};

#define AUTO_PROPOSAL CLEANUP(proposal_finish)

/* Starts from the latest release. The caller finishes it either way, and must not move it. */
int proposal_start(const struct cli_call *call, struct proposal *proposal, struct error *error);

/* Whether the server has lost a release or a root that was seen from here. */
bool proposal_server_is_behind(const struct proposal *proposal);

int64_t proposal_next_number(const struct proposal *proposal);

/* Names the server's log key for the next release, if none is named. */
int proposal_name_log(struct proposal *proposal, struct error *error);

/* Makes the next release, unsigned, of a copy of these ceilings. */
int proposal_set_release(struct proposal *proposal, const struct tuf_ceilings *ceilings,
                         int64_t expires_ms, struct error *error);

/* As proposal_set_release, with the current ceilings. It cannot undo a later change on a device. */
int proposal_carry_release(struct proposal *proposal, int64_t expires_ms, struct error *error);

/* Fails if --base names another release than the current one. */
int proposal_check_base(const struct proposal *proposal, struct error *error);

/* Signs with the keys within reach, and counts the new signatures. */
int proposal_sign(struct proposal *proposal, size_t *added, struct error *error);

/* Says which signatures it lacks, on the heap; NULL if it is complete. */
char *proposal_lacks(const struct proposal *proposal);

int proposal_write(const struct proposal *proposal, const char *path, struct error *error);

/*
 * Checks a file against the roots of the open profile, and refuses a new ceiling with a rule that
 * can match nothing. The file need not be fully signed.
 */
int proposal_read(struct proposal *proposal, const char *path, struct error *error);

/* Publishes a complete proposal, and says so. */
int proposal_submit(struct proposal *proposal, struct error *error);

/* Signs, and then writes the file that --out names or else submits. */
int proposal_conclude(struct proposal *proposal, struct error *error);

void proposal_finish(struct proposal *proposal);
