/*
 * A signed head: a device's word, while a session runs, on how far its log has got. It is a DSSE
 * envelope with a payload type of its own, so it can never pass for a seal.
 */
#pragma once

#include "common/crypto/key.h"
#include "common/evidence/chain.h"

#define HEAD_PAYLOAD_TYPE "application/vnd.chock.head+json"

enum { HEAD_VERSION = 1, HEAD_LIMIT = 4096 };

/* What a head says. Its pointers lead into `payload`. */
struct head {
    cJSON *payload;
    const char *device;
    const char *session; /* A valid id. */
    struct chain chain;
    int64_t time_ms;
};

#define AUTO_HEAD CLEANUP(head_finish)

/* Appends the envelope. The lines of `chain` must be durable, or a crash would look like a fork. */
int head_sign(const char *device, const char *session, const struct chain *chain,
              const struct signer *signer, struct buffer *envelope, struct error *error);

/* Reads an envelope that `key` signed. */
int head_verify(const char *envelope, const struct public_key *key, struct head *head,
                struct error *error);

void head_finish(struct head *head);
