/*
 * How well a seal's keys are held. A card is either the device's own key, or adds its signature
 * later; then the device endorses that, since otherwise anyone with a card could. No I/O.
 */
#pragma once

#include "common/evidence/dsse.h"

enum key_level {
    LEVEL_SOFTWARE,
    LEVEL_CARD,     /* As the device claims. */
    LEVEL_ATTESTED, /* By the card's maker, up to a root that the organisation trusts. */
};

/* "software", "card" or "attested". */
const char *key_level_name(enum key_level level);

/* The same, as a phrase for people. */
const char *key_level_phrase(enum key_level level);

/*
 * The best level in an envelope that `device` signed. A card's signature that is bad is an error.
 */
int key_level_of(const char *envelope, size_t length, const struct public_key *device,
                 const struct strings *roots, enum key_level *level, struct error *error);

/*
 * Appends the device's `own` envelope with the card's signature from `offered`, endorsed. Only the
 * first signature there is read. It replaces an earlier one by the same card only if it brings more
 * certificates.
 */
int key_level_add_card(const char *own, const char *offered, const struct signer *device,
                       struct buffer *envelope, struct error *error);
