/* What a repository's owner may ask of its commits, beyond that their claims are true. No I/O. */
#pragma once

#include "policyd/audit/evidence.h"

struct requirements {
    bool attested;
    bool approver;
    struct strings owners; /* If any: the approver must be the enrolled owner, and one of these. */
    bool agent_custody;
    enum key_level level;
    bool base_policy;
    char base_policy_sha256[SHA256_HEX_SIZE]; /* "" if the base has no chock.zon. */
};

/* Adds a sentence for each demand that verified evidence falls short of. */
void requirements_check(const struct requirements *requirements, const struct evidence *evidence,
                        struct strings *shortfalls);
