#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/bundle/bundle.h"
#include "common/bundle/full_log.h"
#include "common/cli/output.h"
#include "common/evidence/describe.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/profile.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

static void print_json(const struct attestation *attestation, bool has_log)
{
    const struct seal *seal = &attestation->seal;
    const struct invite *invite = &attestation->enrolment.invite;
    AUTO_JSON cJSON *result = json_object();
    json_set_bool(result, "verified", true);
    json_set_string(result, "session", seal->session);
    json_set_string(result, "org", invite->org);
    json_set_integer(result, "release", seal->release);
    json_set_string(result, "device", seal->device);
    json_set_string(result, "owner", invite->owner);
    json_set_string(result, "custody", seal->custody);
    json_set_string(result, "key_level", key_level_name(attestation->level));
    json_set_strings(result, "commits", &seal->commits);
    json_set_strings(result, "ancestors", &attestation->ancestors);
    json_set_strings(result, "warnings", &attestation->warnings);
    json_set_strings(result, "notes", &attestation->notes);
    cJSON *receipt = json_set(result, "receipt", json_object());
    json_set_integer(receipt, "index", attestation->log_index);
    tuf_set_time(receipt, "time", attestation->logged_ms);
    json_set(result, "revoked", NULL);
    if (attestation->revoked_ms != 0) {
        tuf_set_time(result, "revoked", attestation->revoked_ms);
    }
    json_set_bool(result, "log_checked", has_log);
    json_set(result, "statement", json_copy(seal->statement));
    output_json(result);
}

static void print_decisions(const cJSON *predicate)
{
    const cJSON *decisions = json_get(predicate, "decisions");
    const cJSON *approvals = json_get(predicate, "approvals");
    JSON_FOR (item, approvals) {
        output_line("  Approved  %s, by %s (%s)", json_string_or(item, "action", "?"),
                    json_string_or(item, "user", "?"), json_string_or(item, "method", "?"));
    }
    JSON_FOR (item, decisions) {
        if (!json_is_true(item, "permitted")) {
            output_line("  Refused   %s", json_string_or(item, "action", "?"));
        }
    }
}

static void print_summary(const struct attestation *attestation)
{
    const struct seal *seal = &attestation->seal;
    const struct invite *invite = &attestation->enrolment.invite;
    output_line("Verified session %s of %s.", seal->session, invite->org);
    output_line("  Device    %s, invited for %s", seal->device,
                invite->owner != NULL ? invite->owner : "no named owner");
    output_line("  Custody   %s", text_equal(seal->custody, "agent")
                                      ? "agent: the developer could not use the device's key"
                                      : "user: the developer could use the device's key");
    output_line("  Signed    with %s", key_level_phrase(attestation->level));
    output_line("  Project   %s, as %s", seal->project, seal->user);
    output_line("  Outcome   %s at %s, after %" PRId64 " events", seal->outcome,
                json_string(seal->predicate, "ended"), seal->events);
    AUTO_FREE char *inherited = describe_inherited(seal->predicate);
    if (inherited != NULL) {
        output_line("  Inherits  %s", inherited);
    }
    const cJSON *ceilings = json_get(seal->predicate, "ceilings");
    JSON_FOR (ceiling, ceilings) {
        output_line("  Ceiling   %s of release %" PRId64, json_string(ceiling, "name"),
                    seal->release);
    }
    ceilings = json_get(seal->predicate, "ceiling_changes");
    JSON_FOR (ceiling, ceilings) {
        output_line("  Narrowed  %s of release %" PRId64 ", at %s, by the device's own word",
                    json_string_or(ceiling, "name", "?"), json_integer(ceiling, "release", 0),
                    json_string_or(ceiling, "time", "?"));
    }
    print_decisions(seal->predicate);
    for (size_t index = 0; index < seal->commits.count; index++) {
        output_line("  Commit    %s", seal->commits.items[index]);
    }
    for (size_t index = 0; index < attestation->ancestors.count; index++) {
        output_line("  Follows   %s", attestation->ancestors.items[index]);
    }
}

static void print_standing(const struct attestation *attestation, const char *log)
{
    char time[CLOCK_TEXT_SIZE];
    clock_format(attestation->logged_ms, time);
    output_line("  Receipt   entry %" PRId64 " of the server's log, at %s", attestation->log_index,
                time);
    if (log != NULL) {
        output_line("  Log       %s is intact, and ends at the sealed head", log);
    }
    for (size_t index = 0; index < attestation->notes.count; index++) {
        output_line("  Note      %s", attestation->notes.items[index]);
    }
}

static int check_log(const char *path, const struct attestation *attestation, struct error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return error_errno(error, "cannot open %s", path);
    }
    if (full_log_verify(fd, attestation, error) < 0) {
        return error_wrap(error, "%s does not verify as the log of session %s", path,
                          attestation->seal.session);
    }
    return 0;
}

static int read_bundle(const char *path, cJSON **bundle, struct error *error)
{
    if (!text_equal(path, "-")) {
        return json_read_file(path, BUNDLE_LIMIT, bundle, error);
    }
    AUTO_BUFFER struct buffer text = {0};
    if (fd_read_all(STDIN_FILENO, BUNDLE_LIMIT, &text, error) < 0 ||
        text_normalise_saved(&text, error) < 0 ||
        json_parse(buffer_text(&text), text.length, bundle, error) < 0) {
        return error_wrap(error, "standard input");
    }
    return 0;
}

static int run(const struct cli_call *call, struct error *error)
{
    const char *path = call->arguments.items[0];
    AUTO_TUF_ROOTS struct tuf_roots roots = {0};
    AUTO_JSON cJSON *bundle = NULL;
    AUTO_ATTESTATION struct attestation attestation = {0};
    if (profile_pin_root(cli_value(call, "root"), &roots, error) < 0 ||
        read_bundle(path, &bundle, error) < 0) {
        return -1;
    }
    if (bundle_verify(bundle, &roots, &attestation, error) < 0) {
        return error_wrap(error, "%s does not verify", path);
    }
    const char *log = cli_value(call, "log");
    if (log != NULL && check_log(log, &attestation, error) < 0) {
        return -1;
    }
    output_warnings(&attestation.warnings);
    if (cli_flag(call, "json")) {
        print_json(&attestation, log != NULL);
    } else {
        print_summary(&attestation);
        print_standing(&attestation, log);
    }
    return 0;
}

static const struct cli_option options[] = {
    {.name = "root", .value = "FILE", .help = "what 'chockctl root' printed", .required = true},
    {.name = "log", .value = "FILE", .help = "also check the session's whole log"},
    {.name = "json", .help = "print what was verified as JSON"},
    {0},
};

const struct cli_command verify_command = {
    .name = "verify",
    .arguments = "BUNDLE",
    .summary = "check a bundle against an organisation's root, offline",
    .details = "It needs no server and no configuration. A BUNDLE of - is standard input.\n"
               "Exit status: 0 if every link holds, 1 if not.",
    .options = options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
