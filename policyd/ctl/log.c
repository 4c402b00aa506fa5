#include "common/base/file.h"
#include "common/base/text.h"
#include "common/bundle/bundle.h"
#include "common/cli/output.h"
#include "policyd/ctl/change_review.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/log_audit.h"
#include "policyd/ctl/log_tracker.h"
#include "policyd/ctl/proposal.h"

#include <inttypes.h>
#include <string.h>

static int open_log(const struct cli_call *call, struct profile *profile,
                    struct tuf_release *release, struct error *error)
{
    return profile_open(call, profile, error) < 0 ? -1
                                                  : profile_fetch_latest(profile, release, error);
}

static int run_show(const struct cli_call *call, struct error *error)
{
    AUTO_PROFILE struct profile profile = {0};
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    AUTO_LOG_TRACKER struct log_tracker tracker = {.profile = &profile, .release = &release};
    struct public_key key;
    if (open_log(call, &profile, &release, error) < 0 || log_tracker_advance(&tracker, error) < 0 ||
        log_config_key(log_config_of(&release.targets), &key, error) < 0) {
        return -1;
    }
    if (!cli_flag(call, "json")) {
        AUTO_BUFFER struct buffer safe = {0};
        text_append_safe(&safe, tracker.last.note, strlen(tracker.last.note), TEXT_MANY_LINES);
        fputs(buffer_text(&safe), stdout);
        return 0;
    }
    AUTO_JSON cJSON *result = json_object();
    AUTO_FREE char *verifier = checkpoint_verifier(release.targets.org_id, &key);
    json_set_integer(result, "size", tracker.last.head.size);
    json_set_integer(result, "epoch", tracker.last.epoch);
    json_set_string(result, "checkpoint", tracker.last.note);
    json_set_string(result, "verifier", verifier);
    output_json(result);
    return 0;
}

/* The file is a checkpoint, or JSON that holds one: a receipt, a bundle or a client's memory. */
static int read_checkpoint(const char *path, char **note, struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_JSON cJSON *holder = NULL;
    if (file_read(path, BUNDLE_LIMIT, &text, error) < 0 || text_normalise_saved(&text, error) < 0) {
        return -1;
    }
    const char *found = text.length > 0 ? text_trim(text.data) : "";
    if (found[0] != '{') {
        *note = xasprintf("%s\n", found);
        return 0;
    }
    if (json_parse(found, strlen(found), &holder, error) < 0) {
        return error_wrap(error, "%s", path);
    }
    found = json_string_or(holder, "checkpoint",
                           json_string(json_get(holder, "receipt"), "checkpoint"));
    if (found == NULL) {
        return error_set(error, "%s holds no checkpoint", path);
    }
    *note = xstrdup(found);
    return 0;
}

static int compare_files(const struct cli_call *call, struct log_tracker *tracker,
                         struct log_audit *audit, struct error *error)
{
    AUTO_STRINGS struct strings paths = {0};
    cli_values(call, "checkpoint", &paths);
    for (size_t index = 0; index < paths.count; index++) {
        AUTO_FREE char *note = NULL;
        if (read_checkpoint(paths.items[index], &note, error) < 0) {
            return -1;
        }
        if (log_tracker_compare(tracker, note, error) < 0) {
            if (error->kind != ERROR_LOG_CONFLICT) {
                return error_wrap(error, "%s", paths.items[index]);
            }
            log_audit_add_fault(audit, "%s: %s", paths.items[index], error->message);
            error_clear(error);
        }
    }
    return 0;
}

static void print_audit_json(const struct log_audit *audit, const struct last_checkpoint *last)
{
    AUTO_JSON cJSON *result = json_object();
    json_set_bool(result, "verified", audit->fault_count == 0);
    json_set_integer(result, "size", last->head.size);
    json_set_string(result, "checkpoint", last->note);
    cJSON *counts = json_set(result, "entries", json_object());
    for (enum entry_kind kind = ENTRY_ROOT; kind < ENTRY_KIND_COUNT; kind++) {
        json_set_integer(counts, entry_kind_name(kind), audit->counts[kind]);
    }
    json_set_strings(result, "faults", &audit->faults);
    output_json(result);
}

static void print_audit(const struct log_audit *audit, const struct last_checkpoint *last)
{
    for (size_t index = 0; index < audit->faults.count; index++) {
        output_line("%s", audit->faults.items[index]);
    }
    if (audit->fault_count > 0) {
        return;
    }
    output_line("Verified the log's %" PRId64 " entries.", last->head.size);
    for (enum entry_kind kind = ENTRY_ROOT; kind < ENTRY_KIND_COUNT; kind++) {
        output_line("  %-12s%" PRId64, entry_kind_name(kind), audit->counts[kind]);
    }
    if (last->epoch > 0) {
        output_note("an administrator has accepted a break in this log, so it may lack entries "
                    "that it once had");
    }
}

static int run_verify(const struct cli_call *call, struct error *error)
{
    AUTO_PROFILE struct profile profile = {0};
    AUTO_TUF_RELEASE struct tuf_release release = {0};
    AUTO_LOG_TRACKER struct log_tracker tracker = {.profile = &profile, .release = &release};
    AUTO_LOG_AUDIT struct log_audit audit = {0};
    if (open_log(call, &profile, &release, error) < 0) {
        return -1;
    }
    if (log_tracker_advance(&tracker, error) < 0) {
        if (error->kind == ERROR_LOG_CONFLICT && cli_flag(call, "json")) {
            log_audit_add_fault(&audit, "%s", error->message);
            print_audit_json(&audit, &tracker.last);
        }
        return -1;
    }
    if (compare_files(call, &tracker, &audit, error) < 0 ||
        log_audit_run(&profile, &release, &tracker.last.head, &audit, error) < 0) {
        return -1;
    }
    (cli_flag(call, "json") ? print_audit_json : print_audit)(&audit, &tracker.last);
    if (audit.fault_count > 0) {
        return error_set(error,
                         "the log does not verify (faults: %" PRId64
                         "). Unless a backup was restored, treat the server as stolen",
                         audit.fault_count);
    }
    return 0;
}

/* The log as the server now shows it, whatever was seen before. */
static int review_log(struct proposal *proposal, struct merkle_head *head, struct error *error)
{
    AUTO_JSON cJSON *answer = NULL;
    AUTO_LAST_CHECKPOINT struct last_checkpoint fresh = {0};
    AUTO_LOG_AUDIT struct log_audit audit = {0};
    if (api_call(&proposal->profile.api, "/v1/log", NULL, &answer, error) < 0) {
        return -1;
    }
    if (last_checkpoint_advance(&fresh, &proposal->current, answer, error) < 0) {
        return error_advise(error, "Run 'chockctl keys rotate log' first");
    }
    if (log_audit_run(&proposal->profile, &proposal->current, &fresh.head, &audit, error) < 0) {
        return -1;
    }
    output_warnings(&audit.faults);
    *head = fresh.head;
    return 0;
}

static int run_accept(const struct cli_call *call, struct error *error)
{
    AUTO_PROPOSAL struct proposal proposal = {0};
    struct merkle_head head;
    int64_t expires_ms = 0;
    if (profile_expiry(call, PROPOSAL_LIFETIME, &expires_ms, error) < 0 ||
        proposal_start(call, &proposal, error) < 0 || proposal_check_base(&proposal, error) < 0 ||
        log_tracker_check_key(&proposal.current, error) < 0 ||
        review_log(&proposal, &head, error) < 0) {
        return -1;
    }
    AUTO_FREE char *what = xasprintf("every device will give up the log that it has seen, for the "
                                     "%" PRId64 " entries that the server has now",
                                     head.size);
    log_config_restart(proposal.enrolment, &head);
    if (change_review_confirm(call, what, error) < 0 ||
        proposal_carry_release(&proposal, expires_ms, error) < 0) {
        return -1;
    }
    return proposal_conclude(&proposal, error);
}

static const struct cli_option verify_options[] = {
    {.name = "checkpoint",
     .value = "FILE",
     .help = "a checkpoint, receipt or bundle that the log must also agree with",
     .repeats = true},
    {.name = "json", .help = "print the result as JSON"},
    {0},
};

static const struct cli_command log_verify_command = {
    .name = "verify",
    .summary = "check every entry, and that none seen before is gone",
    .details = "Exit status: 0 if all of it holds, 1 if not.",
    .options = verify_options,
    .shared_options = profile_options,
    .run = run_verify,
};

static const struct cli_option accept_options[] = {
    {.name = "yes", .help = "accept without asking"},
    PROPOSAL_BASE_OPTION,
    PROPOSAL_EXPIRES_OPTION,
    PROPOSAL_OPTIONS,
    {0},
};

static const struct cli_command log_accept_command = {
    .name = "accept",
    .summary = "after a restore, sign that the log goes on from where it now is",
    .details = "It publishes a release. Devices then ship again the seals that they still have.",
    .options = accept_options,
    .shared_options = profile_options,
    .run = run_accept,
};

const struct cli_command log_command = {
    .name = "log",
    .summary = "print the checkpoint of the server's log, or audit the log",
    .details = "It fails if the log does not continue the one last seen from here.",
    .options = (const struct cli_option[]){{.name = "json", .help = "print a JSON object"}, {0}},
    .shared_options = profile_options,
    .subcommands =
        (const struct cli_command *const[]){&log_verify_command, &log_accept_command, NULL},
    .run = run_show,
};
