/*
 * outbox/: the logs that have yet to reach each destination. A destination is the server or a sink,
 * and has a directory with a small file for each such log. The logs themselves stay where they are.
 */
#pragma once

#include "common/base/json.h"
#include "common/crypto/digest.h"
#include "common/policy/settings.h"

struct destination {
    char name[SHA256_HEX_SIZE]; /* Of its directory. */
    struct policy_sink sink;    /* The path is NULL for the server. */
};

struct destinations {
    struct destination *items;
    size_t count;
};

#define AUTO_DESTINATIONS CLEANUP(destinations_finish)

/* Adds those that the settings name. NULL names none. */
void destinations_of(const struct policy_settings *settings, struct destinations *destinations);
void destinations_finish(struct destinations *destinations);

/*
 * Queues the log of a new seal for each destination, durably. It may be repeated. With NULL for
 * settings, since no ceiling can be read, the log waits for outbox_decide.
 */
int outbox_add(const char *state, const struct policy_settings *settings, const char *envelope,
               size_t length, struct error *error);
int outbox_decide(const char *state, const struct policy_settings *settings, struct error *error);

/* Adds the paths of a destination's entries, oldest first. Removing one takes it off the queue. */
int outbox_list(const char *state, const char *name, struct strings *entries, struct error *error);

/* Gives {session, seal}, with a valid id and the seal's digest. */
int outbox_read(const char *entry, cJSON **content, struct error *error);

/* Why a destination's logs are waiting, for `chock status`. NULL is no problem. */
void outbox_set_problem(const char *state, const char *name, const char *problem);
char *outbox_problem(const char *state, const char *name);
