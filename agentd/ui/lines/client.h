/* The line front end: starts a session, and shows it on this process's standard streams. */
#pragma once

#include "agentd/ui/lines/feed.h"
#include "common/base/json.h"
#include "common/cli/command.h"

/* The table entry for --approval-timeout, and what reads it into a request. */
#define CLIENT_APPROVAL_OPTION                                                               \
    {                                                                                        \
        .name = "approval-timeout", .value = "DURATION",                                     \
        .help = "wait this long for an answer, from 'chock approve' if there is no terminal" \
    }
int client_read_approval_option(const struct cli_call *call, cJSON *request, struct error *error);

/* A "start" message for a session of this kind, in this directory and environment. */
int client_make_request(const char *kind, cJSON **request, struct error *error);

/* Adds --policy-rule and --ceiling, for a command that has policy_cli_options. */
int client_read_policy_options(const struct cli_call *call, cJSON *request, struct error *error);

/* Reads a duration option into the request, in milliseconds. It may be absent. */
int client_read_duration(const struct cli_call *call, const char *option, cJSON *request,
                         const char *key, struct error *error);

enum { CLIENT_TASK_LIMIT = 1 << 20 };

/* The table entries that the next function reads, besides policy_cli_options. */
/* clang-format off */
#define CLIENT_RUN_OPTIONS                                                                        \
    {.name = "provider", .value = "NAME", .help = "a provider other than the default"},           \
    {.name = "model", .value = "MODEL", .help = "a model other than the default"},                \
    {.name = "continue", .help = "resume this project's latest run, with its kept work"},         \
    {.name = "session", .value = "ID", .help = "resume that session"},                            \
    {.name = "from-turn", .value = "N", .help = "resume as it was after turn N, files included"}, \
    {.name = "max-turns", .value = "N", .help = "stop after this many turns; 200 by default"},    \
    {.name = "clean", .help = "start from HEAD, without uncommitted work"},                       \
    {.name = "read-only", .help = "let nothing in the copy change"},                              \
    {.name = "trace-files", .help = "record the paths outside that commands try to open"},        \
    CLIENT_APPROVAL_OPTION
/* clang-format on */

/* A "start" message for the built-in agent, which lacks only its "task". */
int client_make_run_request(const struct cli_call *call, cJSON **request, struct error *error);

/* One that lands the work of a session, named as a user names it. Its log must verify. */
int client_make_apply_request(const struct cli_call *call, const char *session, cJSON **request,
                              struct error *error);

/* Runs the session to its end. Returns as a command's `run` does. */
int client_run(cJSON *request, struct error *error);

/* The same for the built-in agent, whose events go to `feed`. */
int client_run_agent(cJSON *request, struct feed *feed, struct error *error);
