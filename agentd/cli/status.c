#include "agentd/cli/commands.h"
#include "agentd/state/host_client.h"
#include "agentd/state/managed.h"
#include "agentd/state/status_report.h"
#include "common/base/text.h"
#include "common/cli/output.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define SESSIONS_SEND \
    "A session itself talks to its model's provider, and to the hosts that policy allows."

enum { WRAP_WIDTH = 66 };

static void print_unenrolled(const struct host_place *place)
{
    if (place->managed) {
        output_line("This machine is managed but not enrolled, so no session can start.");
        output_line("As root, give a managed invite to 'chock-agentd enroll'.");
        return;
    }
    if (place->is_served) {
        output_line("CHOCK_AGENT names %s, which is not enrolled, so no session can start.",
                    place->directory);
        output_line("Give an invite to 'chock-agentd enroll'.");
        return;
    }
    output_line("This machine is not enrolled: no organisation's ceiling applies, and no seal "
                "leaves it.");
    output_line(SESSIONS_SEND);
    output_line("To use an enrolled agent, set CHOCK_AGENT to its state directory.");
}

static void print_problem(const cJSON *report, const char *key, const char *label)
{
    if (json_string(report, key) != NULL) {
        output_line("%-13s %s", label, json_string(report, key));
    }
}

static void print_each(const cJSON *lines, const char *label)
{
    JSON_FOR (line, lines) {
        output_line("%-13s %s", label, line->valuestring);
    }
}

static void print_release(const cJSON *report)
{
    int64_t release = json_integer(report, "release", 0);
    if (release == 0) {
        output_line("Release       none verified");
        return;
    }
    output_line("Release       %" PRId64 ", valid until %s", release,
                json_string_or(report, "expires", "an unknown time"));
    const cJSON *ceilings = json_get(report, "ceilings");
    JSON_FOR (ceiling, ceilings) {
        output_line("Ceiling       %s, sha256 %.16s", json_string(ceiling, "name"),
                    json_string(ceiling, "sha256"));
    }
}

static void print_wrapped(const char *text)
{
    while (*text != '\0') {
        size_t length = strnlen(text, WRAP_WIDTH);
        const char *space = text[length] != '\0' ? memrchr(text, ' ', length) : NULL;
        length = space != NULL ? (size_t)(space - text) + 1 : length;
        output_line("%-13s %.*s", "", (int)length - (space != NULL), text);
        text += length;
    }
}

static void print_egress_item(const cJSON *report, const cJSON *egress_item)
{
    const char *what = json_string_or(egress_item, "what", "?");
    const char *kind = json_string_or(egress_item, "kind", "?");
    int64_t waiting = text_equal(what, "seals") ? json_integer(report, "spooled", -1)
                                                : json_integer(egress_item, "waiting", -1);
    AUTO_BUFFER struct buffer line = {0};
    if (text_equal(kind, "server")) {
        buffer_append_text(&line, "to the server");
    } else {
        buffer_printf(&line, "to %s at %s", text_equal(kind, "syslog") ? kind : "the directory",
                      json_string_or(egress_item, "to", "?"));
    }
    if (waiting >= 0) {
        buffer_printf(&line, ", %" PRId64 " waiting", waiting);
    }
    output_line("  %-11s %s", what, line.data);
    print_wrapped(json_string_or(egress_item, "holds", ""));
    print_problem(egress_item, "error", "  not sent");
}

static void print_egress_items(const cJSON *report)
{
    const cJSON *egress_items = json_get(report, "leaves");
    bool seals = false;
    bool logs = false;
    output_line("%s", "");
    output_line("What leaves this machine");
    JSON_FOR (egress_item, egress_items) {
        print_egress_item(report, egress_item);
        seals |= text_equal(json_string(egress_item, "what"), "seals");
        logs |= text_equal(json_string(egress_item, "what"), "logs");
    }
    if (!logs) {
        output_line("%s are kept on this machine.", seals ? "Logs" : "Logs and seals");
    }
    output_line(SESSIONS_SEND);
}

static void print_enrolled(const cJSON *report, const struct host_place *place)
{
    const char *owner = json_string(report, "owner");
    output_line("Organisation  %s, at %s", json_string(report, "org"),
                json_string(report, "server"));
    output_line("Device        %s%s%s", json_string(report, "device"),
                owner != NULL ? ", owned by " : "", owner != NULL ? owner : "");
    if (json_is_true(report, "running")) {
        output_line("Agent         running");
    } else if (place->managed) {
        output_line("Agent         stopped. " MANAGED_START_ADVICE);
    } else {
        output_line("Agent         stopped: start it with 'chock-agentd serve --state %s'",
                    place->directory);
    }
    print_release(report);
    output_line("Last sync     %s", json_string_or(report, "last_sync", "never"));
    print_problem(report, "blocked", "No sessions");
    print_problem(report, "sync_error", "Sync failed");
    print_problem(report, "ship_error", "Not shipped");
    print_each(json_get(report, "warnings"), "Warning");
    print_each(json_get(report, "notices"), "Notice");
    print_egress_items(report);
}

/* Some of a managed host's state is closed to users, so it is asked if it runs. */
static int describe(const struct host_place *place, cJSON **report, struct error *error)
{
    if (place->managed && host_fetch_status(place, report, error) == 0) {
        return 0;
    }
    if (place->managed && error->number != ECONNREFUSED) {
        return -1;
    }
    error_clear(error);
    return status_report_make(place->is_served ? place->directory : NULL, report, error);
}

static int run(const struct cli_call *call, struct error *error)
{
    AUTO_HOST_PLACE struct host_place place = {0};
    AUTO_JSON cJSON *report = NULL;
    if (host_place_find(&place, error) < 0 || describe(&place, &report, error) < 0) {
        return -1;
    }
    if (cli_flag(call, "json")) {
        output_json(report);
    } else if (json_is_true(report, "enrolled")) {
        print_enrolled(report, &place);
    } else {
        print_unenrolled(&place);
    }
    return 0;
}

const struct cli_command status_command = {
    .name = "status",
    .summary = "show the ceiling that this machine enforces, and what leaves it",
    .options =
        (const struct cli_option[]){
            {.name = "json", .help = "print a JSON object"},
            {0},
        },
    .run = run,
};
