/*
 * A policy: a stack of layers, and the fold that turns their answers into one decision.
 *
 * Build one, then only read it: every function that takes a const policy is safe from several
 * threads. To narrow a policy that is in use, copy it, add to the copy, and swap. Nothing here does
 * I/O.
 */
#pragma once

#include "common/base/json.h"
#include "common/policy/layer.h"

#define POLICY_MAIN_AGENT "main"
#define POLICY_COMMAND_TOOL "run_command"

struct policy;

#define AUTO_POLICY CLEANUP(policy_release)

/* A policy of the shipped defaults alone. */
NEVER_NULL struct policy *policy_create(void);

/* Shares the layers of the original. */
NEVER_NULL struct policy *policy_copy(const struct policy *policy);

/* The same without the layers of one kind. */
NEVER_NULL struct policy *policy_copy_without(const struct policy *policy,
                                              enum policy_layer_kind kind);

/* Destroys `*held` and sets it to NULL. */
void policy_release(struct policy **held);

/*
 * Adds a reference to a layer. The defaults of an org.zon come with it, unless the policy already
 * had an org.zon: a later release only narrows. Fails, changing nothing, if currencies disagree or
 * this would be a second project or set of flags.
 */
int policy_add(struct policy *policy, struct policy_layer *layer, struct error *error);

/* policy_layer_parse, then policy_add. */
int policy_add_text(struct policy *policy, enum policy_layer_kind kind, const char *name,
                    const char *bytes, size_t length, struct error *error);

/* For a subagent: every key is also asked for this kind, as for parents that chock.zon declares. */
void policy_add_ancestor(struct policy *policy, const char *agent_kind);

/* The layers, in the order of enum policy_layer_kind. Each has its `rules`. */
size_t policy_layer_count(const struct policy *policy);
const struct policy_layer *policy_layer_at(const struct policy *policy, size_t index);

/* The first layer of a kind, or NULL. */
const struct policy_layer *policy_find_layer(const struct policy *policy,
                                             enum policy_layer_kind kind);

/* [{kind, name, sha256}], for the log. */
NEVER_NULL cJSON *policy_layers_json(const struct policy *policy);

/* The settings in force, with defaults filled in. Valid until the policy changes. */
const struct policy_settings *policy_settings(const struct policy *policy);

/* The blocks of chock.zon; empty without one. */
const struct policy_project *policy_project(const struct policy *policy);

struct policy_resources {
    uint64_t processes;
    uint64_t memory; /* In bytes. */
};

/*
 * The limits in force: the project's, or else `defaults` (which may be NULL), under every ceiling.
 * 0 means that nothing sets one.
 */
struct policy_resources policy_resolve_limits(const struct policy *policy,
                                              const struct policy_limits *defaults, uint64_t cpus,
                                              uint64_t memory_bytes);

struct policy_key {
    const char *action;
    const char *tool; /* A NULL tool or model matches only rules that leave it out. */
    const char *model;
    const char *agent_kind; /* NULL for POLICY_MAIN_AGENT. */
};

/* Its pointers last as long as the policy and the key do. */
struct policy_verdict {
    enum policy_decision decision;
    const char *layer;  /* A policy_layer_kind_name, or "none" if no rule matched. */
    const char *file;   /* The layer's name; NULL if no rule matched. */
    size_t line;        /* 0 if the rule is not from a file. */
    const char *reason; /* The rule's; may be NULL. */

    const struct policy_layer *source; /* Both NULL if no rule matched. */
    const struct policy_rule *rule;
    const char *ancestor; /* The ancestor's kind that this was decided for, or NULL. */
};

/* The effective decision. Among equally narrow answers it names the one hardest to change. */
struct policy_verdict policy_decide(const struct policy *policy, const struct policy_key *key);

/* The name of a net.fetch has no port, and is taken to be on 443 unless one is given here. */
struct policy_verdict policy_decide_on_port(const struct policy *policy,
                                            const struct policy_key *key, uint16_t fetch_port);

/* What one layer says for one agent kind. */
struct policy_answer {
    const struct policy_layer *layer;
    const struct policy_rule *rule; /* NULL if none of its rules match. */
    const char *agent_kind;
    bool counts; /* False if there is no match, or another layer gave the project's answer. */
};

/* Every layer's answer, for the key's kind and then each ancestor's. Free the array. */
NEVER_NULL struct policy_answer *policy_explain(const struct policy *policy,
                                                const struct policy_key *key, size_t *count);
NEVER_NULL struct policy_answer *policy_explain_on_port(const struct policy *policy,
                                                        const struct policy_key *key,
                                                        uint16_t fetch_port, size_t *count);
