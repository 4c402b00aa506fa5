/* chock run: the built-in agent, on one task. */
#include "agentd/cli/commands.h"

#include "agentd/client/client.h"
#include "agentd/config/load.h"
#include "common/base/file.h"
#include "common/base/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    STATUS_NOT_STARTED = 1,
    TASK_LIMIT = 1 << 20,
    DEFAULT_MAX_TURNS = 200,
    MOST_TURNS = 1000000,
};

static int read_format(const struct cli_call *call, enum feed_format *format, struct error *error)
{
    static const char *const names[] = {
        [FEED_TEXT] = "text", [FEED_JSON] = "json", [FEED_JSONL] = "jsonl"};
    const char *name = cli_value(call, "output");
    for (size_t index = 0; name != NULL && index < ARRAY_LENGTH(names); index++) {
        if (text_equal(names[index], name)) {
            *format = (enum feed_format)index;
            return 0;
        }
    }
    return name != NULL ? error_set(error, "--output takes text, json or jsonl, not '%s'", name)
                        : 0;
}

static int read_resumption(const struct cli_call *call, cJSON *request, struct error *error)
{
    const char *session = cli_value(call, "session");
    uint64_t turn = 0;
    if (cli_flag(call, "continue") && session != NULL) {
        return error_set(error, "give either --continue or --session");
    }
    session = cli_flag(call, "continue") ? "last" : session;
    if (session == NULL && cli_flag(call, "from-turn")) {
        return error_set(error, "--from-turn needs --continue or --session");
    }
    if (session != NULL && cli_flag(call, "clean")) {
        return error_set(error, "--clean starts a new copy, and a resumed session keeps its own");
    }
    if (cli_number(call, "from-turn", 0, INT32_MAX, &turn, error) < 0) {
        return -1;
    }
    if (cli_flag(call, "from-turn")) {
        json_set_integer(request, "from_turn", (int64_t)turn);
    }
    json_set_string(request, "resume", session);
    return 0;
}

static int read_task(const struct cli_call *call, cJSON *request, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *words = strings_join(&call->arguments, " ");
    bool from_input =
        text_equal(words, "-") || (call->arguments.count == 0 && !isatty(STDIN_FILENO));
    if (!from_input) {
        buffer_append_text(&text, words);
    } else if (fd_read_all(STDIN_FILENO, TASK_LIMIT, &text, error) < 0) {
        return error->number == EFBIG ? error_set(error, "the task is longer than 1 MiB")
                                      : error_wrap(error, "the task");
    }
    if (text_normalise_saved(&text, error) < 0) {
        return error_wrap(error, "the task");
    }
    if (strlen(buffer_text(&text)) != text.length || !text_is_utf8(text.data, text.length)) {
        return error_set(error, "the task is not text in UTF-8 or UTF-16");
    }
    AUTO_FREE char *whole = buffer_steal(&text);
    const char *task = text_trim(whole);
    if (task[0] == '\0' && json_string(request, "resume") == NULL) {
        return error_set(error, "there is no task. Give one as an argument, or on standard input");
    }
    json_set_string(request, "task", task);
    return 0;
}

static int make_request(const struct cli_call *call, cJSON **request, struct error *error)
{
    uint64_t max_turns = DEFAULT_MAX_TURNS;
    if (client_make_request("run", request, error) < 0 ||
        client_read_policy_options(call, *request, error) < 0 ||
        client_read_approval_option(call, *request, error) < 0 ||
        cli_number(call, "max-turns", 1, MOST_TURNS, &max_turns, error) < 0 ||
        read_resumption(call, *request, error) < 0 || read_task(call, *request, error) < 0) {
        return -1;
    }
    json_set_integer(*request, "max_turns", (int64_t)max_turns);
    json_set_string(*request, "provider", cli_value(call, "provider"));
    json_set_string(*request, "model", cli_value(call, "model"));
    json_set_bool(*request, "clean", cli_flag(call, "clean"));
    json_set_bool(*request, "read_only", cli_flag(call, "read-only"));
    json_set_bool(*request, "trace_files", cli_flag(call, "trace-files"));
    return 0;
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_FEED struct feed feed = {.format = FEED_TEXT};
    AUTO_JSON cJSON *request = NULL;
    if (read_format(call, &feed.format, error) < 0) {
        return -1;
    }
    int status =
        make_request(call, &request, error) < 0 ? -1 : client_run_agent(request, &feed, error);
    return feed_conclude(&feed, status, error);
}

static const struct cli_option options[] = {
    {.name = "provider", .value = "NAME", .help = "a provider other than the default"},
    {.name = "model", .value = "MODEL", .help = "a model other than the default"},
    {.name = "continue", .help = "resume this project's latest run, with its kept work"},
    {.name = "session", .value = "ID", .help = "resume that session"},
    {.name = "from-turn", .value = "N", .help = "resume as it was after turn N, files included"},
    {.name = "max-turns", .value = "N", .help = "stop after this many turns; 200 by default"},
    {.name = "output", .value = "FORMAT", .help = "text, json (one result) or jsonl (every event)"},
    {.name = "clean", .help = "start from HEAD, without uncommitted work"},
    {.name = "read-only", .help = "let nothing in the copy change"},
    {.name = "trace-files", .help = "record the paths outside that commands try to open"},
    CLIENT_APPROVAL_OPTION,
    {0},
};

const struct cli_command run_command = {
    .name = "run",
    .arguments = "[TASK...]",
    .summary = "give the built-in agent a task",
    .details = "With no TASK, or with -, the task is read from standard input.\n\nExit status: 0 "
               "finished, 1 could not start, 2 fault, 3 refused or cancelled,\n4 turn limit, 7 "
               "budget.",
    .options = options,
    .shared_options = policy_cli_options,
    .max_arguments = CLI_ANY_NUMBER,
    .usage_status = STATUS_NOT_STARTED,
    .run = run,
};
