/* A project's tool secrets: where they are stored, who gets them, and keeping them out of text. */
#pragma once

#include "agentd/session/gate/gate.h"

enum { SECRET_MIN_LENGTH = 8 }; /* A shorter value could not be redacted without garbling text. */

/* Stores a value for the project at `root` alone; a NULL value removes it. */
int secrets_store(const char *root, const char *name, const char *value, struct error *error);

/* Immutable, and safe from several threads. NULL stands for a project that declares none. */
struct secrets;

/* Reads the values that the policy's .secrets block names. It borrows the policy. */
int secrets_load(const struct policy *policy, const char *root, struct secrets **secrets,
                 struct error *error);
void secrets_destroy(struct secrets *secrets);

/* Who wants secrets. */
struct secrets_request {
    const struct strings *actions; /* Its names, one of which a secret's .to must match. */
    struct gate *gate;
    struct gate_request key;     /* Tool, model, agent kind and subject, for secret.use.NAME. */
    struct client_link *clients; /* Told of each secret that is refused or was never stored. */
};

/* The first two are for sandbox_call_confide, and each header is "Name: value". */
struct secrets_given {
    struct strings environment;
    struct strings files;
    struct strings headers;
};

#define AUTO_SECRETS_GIVEN CLEANUP(secrets_given_finish)

/*
 * Takes each matching secret to the gate, and adds those that pass: headers for a connection, or
 * else variables and files. Going without one is no error.
 */
int secrets_give(const struct secrets *secrets, const struct secrets_request *request,
                 bool as_headers, struct secrets_given *given, struct error *error);

/* Wipes them too. */
void secrets_given_finish(struct secrets_given *given);

/* How many the project binds this way. */
int secrets_count(const struct secrets *secrets, enum policy_secret_bind bind);

/* The values, for redact.h. NULL if there are none. */
const struct strings *secrets_values(const struct secrets *secrets);
