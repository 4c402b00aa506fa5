/* `chockctl sessions show`: a shipped log, believed only once it matches a seal that verifies. */
#include "common/base/encoding.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/bundle/bundle.h"
#include "common/bundle/full_log.h"
#include "common/cli/activity.h"
#include "common/cli/output.h"
#include "common/evidence/describe.h"
#include "common/evidence/log.h"
#include "common/evidence/piece.h"
#include "common/history/session_id.h"
#include "policyd/ctl/commands.h"
#include "policyd/ctl/log_tracker.h"
#include "policyd/ctl/profile.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct shown {
    struct profile profile;
    cJSON *answer; /* Holds the bundle. */
    struct attestation attestation;
    char *state;            /* Of the log on the server; NULL if none was shipped. */
    int log;                /* A file without a name, once the log is complete. */
    struct error rewritten; /* Why the sealed log is not the one that the device's heads named. */
};

static void shown_finish(struct shown *shown)
{
    fd_close(&shown->log);
    free(shown->state);
    attestation_finish(&shown->attestation);
    json_release(&shown->answer);
    profile_finish(&shown->profile);
}

static int fetch_seal(struct shown *shown, const char *session, const char *digest,
                      struct error *error)
{
    AUTO_FREE char *target =
        xasprintf("/v1/attestation?session=%s%s%s", session, digest != NULL ? "&seal=" : "",
                  digest != NULL ? digest : "");
    if (api_call(&shown->profile.api, target, NULL, &shown->answer, error) < 0 ||
        log_tracker_check_one_bundle(&shown->profile, json_get(shown->answer, "bundle"), error) <
            0) {
        return -1;
    }
    if (bundle_verify(json_get(shown->answer, "bundle"), &shown->profile.roots, &shown->attestation,
                      error) < 0) {
        return error_wrap(error, "the seal of session %s does not verify", session);
    }
    const struct seal *seal = &shown->attestation.seal;
    if (!text_equal(seal->session, session) ||
        (digest != NULL && !text_equal(seal->digest, digest))) {
        return error_set(error, "the server sent another seal than the one asked for");
    }
    if (log_tracker_check_one_bundle(&shown->profile, json_get(shown->answer, "bundle"), error) <
        0) {
        return -1;
    }
    output_warnings(&shown->attestation.warnings);
    const cJSON *others = json_get(shown->answer, "others");
    JSON_FOR (other, others) {
        output_warning("a later seal, from device %s, also claims %s: see it with --seal %s",
                       json_string_or(other, "device", "?"), session,
                       json_string_or(other, "seal", "?"));
    }
    return 0;
}

static int fetch_piece(struct shown *shown, int64_t piece, cJSON **answer, struct error *error)
{
    const struct seal *seal = &shown->attestation.seal;
    AUTO_FREE char *target = xasprintf("/v1/sessions/log?session=%s&seal=%s&piece=%" PRId64,
                                       seal->session, seal->digest, piece);
    return api_call(&shown->profile.api, target, NULL, answer, error);
}

static int open_scratch(struct error *error)
{
    const char *directory = getenv("TMPDIR");
    directory = directory != NULL && directory[0] != '\0' ? directory : P_tmpdir;
    AUTO_FREE char *path = xasprintf("%s/chockctl-XXXXXX", directory);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        return error_errno(error, "cannot make a file in %s", directory);
    }
    unlink(path);
    return fd;
}

static int fetch_log(struct shown *shown, struct error *error)
{
    AUTO_JSON cJSON *answer = NULL;
    if (fetch_piece(shown, 0, &answer, error) < 0) {
        return -1;
    }
    shown->state = json_string(answer, "log") != NULL ? xstrdup(json_string(answer, "log")) : NULL;
    if (!text_equal(shown->state, "complete")) {
        return 0;
    }
    shown->log = open_scratch(error);
    if (shown->log < 0) {
        return -1;
    }
    int64_t size = json_integer(answer, "size", 0);
    AUTO_ACTIVITY struct activity activity = {0};
    activity_start(&activity, "fetching the log, in MiB");
    for (int64_t piece = 0; piece_length(size, piece) != 0; piece++) {
        AUTO_BUFFER struct buffer bytes = {0};
        const char *packed = NULL;
        activity_count(&activity, (uint64_t)piece, (uint64_t)size / PIECE_SIZE);
        if ((answer == NULL && fetch_piece(shown, piece, &answer, error) < 0) ||
            json_need_string(answer, "data", &packed, error) < 0 ||
            piece_unpack(packed, piece_length(size, piece), &bytes, error) < 0 ||
            fd_write_all(shown->log, bytes.data, bytes.length, error) < 0) {
            return error_wrap(error, "cannot fetch the log");
        }
        json_release(&answer);
    }
    return 0;
}

static int scan_log(const struct shown *shown, int (*visit)(void *, const cJSON *, struct error *),
                    struct error *error)
{
    const struct seal *seal = &shown->attestation.seal;
    struct chain sealed = {.count = seal->events};
    text_copy(sealed.head, sizeof(sealed.head), seal->head);
    struct log_scan scan = {.sealed = &sealed, .visit = visit};
    lseek(shown->log, 0, SEEK_SET);
    if (log_scan(shown->log, &scan, error) < 0) {
        return -1;
    }
    if (scan.verdict.kind != VERDICT_INTACT) {
        return error_set(error, "the server's log of session %s does not match its seal: %s",
                         seal->session, scan.verdict.reason.message);
    }
    return 0;
}

/* A log that was rewritten before it was sealed is the one that a reviewer most needs to read. */
static int check_log(struct shown *shown, struct error *error)
{
    if (shown->log < 0) {
        return 0;
    }
    lseek(shown->log, 0, SEEK_SET);
    return full_log_verify(shown->log, &shown->attestation, &shown->rewritten) < 0
               ? scan_log(shown, NULL, error)
               : 0;
}

static const char *explain_log(const struct shown *shown)
{
    if (shown->log >= 0) {
        return error_is_set(&shown->rewritten) ? "matches the seal, but not an earlier signed head"
                                               : "matches the seal";
    }
    if (text_equal(shown->state, "partial")) {
        return "is still on its way";
    }
    return text_equal(shown->state, "expired")
               ? "was deleted when its retention ended"
               : "has not been shipped: devices send logs under .ship = .logs";
}

static int print_lines(const struct shown *shown, struct error *error)
{
    if (shown->log < 0) {
        return error_set(error, "the log of session %s %s", shown->attestation.seal.session,
                         explain_log(shown));
    }
    lseek(shown->log, 0, SEEK_SET);
    return describe_raw_log(shown->log, error);
}

static int print_text(const struct shown *shown, struct error *error)
{
    const struct seal *seal = &shown->attestation.seal;
    const char *owner = shown->attestation.enrolment.invite.owner;
    output_line("Session   %s", seal->session);
    output_line("Project   %s", seal->project);
    output_line("Started   %s by %s", json_string_or(seal->predicate, "started", "?"), seal->user);
    output_line("Device    %s%s%s", seal->device, owner != NULL ? ", owned by " : "",
                owner != NULL ? owner : "");
    output_line("Ceiling   %s, release %" PRId64, seal->org, seal->release);
    output_line("Outcome   %s", seal->outcome);
    output_line("Seal      verifies against the root");
    output_line("Log       %s", explain_log(shown));
    if (shown->log < 0) {
        return 0;
    }
    output_line("%s", "");
    return scan_log(shown, describe_event, error);
}

static void print_json(const struct shown *shown)
{
    const struct seal *seal = &shown->attestation.seal;
    AUTO_JSON cJSON *object = json_object();
    json_set_string(object, "id", seal->session);
    json_set_string(object, "seal", seal->digest);
    json_set_string(object, "log", shown->state);
    json_set(object, "statement", json_copy(seal->statement));
    output_json(object);
}

static int run(const struct cli_call *call, struct error *error)
{
    const char *session = call->arguments.items[0];
    const char *digest = cli_value(call, "seal");
    if (!session_id_is_valid(session)) {
        return error_set(error, "'%s' is not a session's id. 'chockctl sessions' lists them",
                         session);
    }
    if (digest != NULL && !hex_is_valid(digest, SHA256_HEX_SIZE - 1)) {
        return error_set(error, "--seal takes the 64 digits that 'chockctl sessions --json' shows");
    }
    if (cli_flag(call, "json") && cli_flag(call, "jsonl")) {
        return error_set(error, "give only one of --json and --jsonl");
    }
    CLEANUP(shown_finish) struct shown shown = {.log = -1};
    if (profile_open(call, &shown.profile, error) < 0 ||
        fetch_seal(&shown, session, digest, error) < 0 || fetch_log(&shown, error) < 0 ||
        check_log(&shown, error) < 0) {
        return -1;
    }
    if (cli_flag(call, "json")) {
        print_json(&shown);
    } else if ((cli_flag(call, "jsonl") ? print_lines(&shown, error) : print_text(&shown, error)) <
               0) {
        return -1;
    }
    *error = shown.rewritten;
    return error_is_set(error) ? -1 : 0;
}

const struct cli_command sessions_show_command = {
    .name = "show",
    .arguments = "ID",
    .summary = "verify a session's seal and its shipped log, and print its events",
    .options =
        (const struct cli_option[]){
            {.name = "seal", .value = "SHA256", .help = "which seal, if several claim the session"},
            {.name = "json", .help = "print the sealed statement and the state of the log"},
            {.name = "jsonl", .help = "print the log itself, and fail if there is none"},
            {0},
        },
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run,
};
