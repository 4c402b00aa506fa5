/* One rule, as its author wrote it. */
#pragma once

#include "common/base/strings.h"
#include "common/policy/decision.h"
#include "common/policy/host.h"

/* On a command line, these stand for a rule's .host and .program. */
#define POLICY_HOST_PREFIX "host:"
#define POLICY_PROGRAM_PREFIX "program:"

struct policy_rule {
    char *action; /* Each of the four is a name, a pattern, or NULL to match everything. */
    char *tool;
    char *model;
    char *agent_kind;

    /* A rule that was written with one of these has the nearest action to it as its `action`. */
    char *host;
    char *program;
    struct policy_hosts *hosts; /* What `host` names. */

    enum policy_decision decision;
    char *reason; /* May be NULL. */
    size_t line;  /* 0 if the rule is not from a file. */
    size_t column;
};

/* Each gives a rule that has no action yet what it is about. */
int policy_rule_set_host(struct policy_rule *rule, const char *host, struct error *error);
int policy_rule_set_program(struct policy_rule *rule, const char *program, struct error *error);

/* Reads "ACTION=DECISION", "host:HOST=DECISION" or "program:NAME=DECISION". */
int policy_rule_parse_short(const char *text, struct policy_rule *rule, struct error *error);

/* "host paste.example.com", "program curl", "net.*" or "every action". */
NEVER_NULL char *policy_rule_subject(const struct policy_rule *rule);

/* That, and the other parts: "net.*, tool run_command". */
NEVER_NULL char *policy_rule_describe(const struct policy_rule *rule);

/*
 * Adds actions that stand for the rule's, the most typical first: each name that it has, with "*"
 * as a label that no rule names. `any_port` is used where the rule names no port.
 */
void policy_rule_examples(const struct policy_rule *rule, uint16_t any_port,
                          struct strings *actions);

/* The first of those, on port 443. NULL for a rule that has no action or matches nothing. */
char *policy_rule_example(const struct policy_rule *rule);

void policy_rule_finish(struct policy_rule *rule);
