/* `chockctl audit`: which commits of a range came from an agent, and whether their claims hold. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/cli/output.h"
#include "common/history/notes.h"
#include "policyd/audit/judge.h"
#include "policyd/audit/report.h"
#include "policyd/ctl/bundle_fetch.h"
#include "policyd/ctl/commands.h"

#include <poll.h>

enum { FIRST_PAUSE_MS = 250, LONGEST_PAUSE_MS = 5000, LONGEST_WAIT_S = 24 * 60 * 60 };

struct job {
    bool is_offline;
    int64_t deadline_ms; /* Monotonic. */
    char base[OBJECT_ID_SIZE];
    char head[OBJECT_ID_SIZE];
    struct profile profile;
    struct git_reader reader;
    struct commit_range range;
    struct requirements requirements;
    struct strings references;
    struct strings taken;
    struct evidence_set evidence_set;
    struct findings findings;
};

static void job_finish(struct job *job)
{
    findings_finish(&job->findings);
    evidence_set_finish(&job->evidence_set);
    strings_finish(&job->taken);
    strings_finish(&job->references);
    strings_finish(&job->requirements.owners);
    commit_range_finish(&job->range);
    git_reader_finish(&job->reader);
    profile_finish(&job->profile);
}

static int read_wait(const char *text, int64_t *wait_ms, struct error *error)
{
    uint64_t seconds = 0;
    if (text == NULL || text_parse_unsigned(text, LONGEST_WAIT_S, &seconds)) {
        *wait_ms = (int64_t)seconds * 1000;
        return 0;
    }
    return clock_parse_duration(text, wait_ms) && *wait_ms <= LONGEST_WAIT_S * INT64_C(1000)
               ? 0
               : error_set(error, "--wait takes a time of at most a day, such as 90s or 5m");
}

static int read_options(const struct cli_call *call, struct job *job, struct error *error)
{
    int64_t wait_ms = 0;
    job->is_offline = cli_value(call, "root") != NULL && cli_value(call, "server") == NULL &&
                      cli_value(call, "config") == NULL && cli_value(call, "token-file") == NULL;
    if (cli_flag(call, "json") && cli_flag(call, "markdown")) {
        return error_set(error, "give --json or --markdown, and not both");
    }
    if (read_wait(cli_value(call, "wait"), &wait_ms, error) < 0) {
        return -1;
    }
    if (job->is_offline && wait_ms > 0) {
        return error_set(error, "no seal can arrive offline: leave --wait out, or give --server");
    }
    job->deadline_ms = clock_monotonic_ms() + wait_ms;
    job->requirements = (struct requirements){
        .attested = cli_flag(call, "require-attested"),
        .approver = cli_flag(call, "require-approver"),
        .agent_custody = cli_flag(call, "require-agent-custody"),
        .level = cli_flag(call, "require-card") ? LEVEL_CARD : LEVEL_SOFTWARE,
        .base_policy = cli_flag(call, "require-base-policy"),
    };
    if (cli_flag(call, "require-attested-card")) {
        job->requirements.level = LEVEL_ATTESTED;
    }
    cli_values(call, "approver", &job->requirements.owners);
    return 0;
}

static int hash_policy(void *context, const char *id, const char *bytes, size_t length,
                       struct error *error)
{
    (void)id;
    (void)error;
    sha256_hex(bytes, length, context);
    return 0;
}

/* The listing tells a file that the base lacks from one that this clone lacks. */
static int read_base_policy(struct job *job, struct error *error)
{
    AUTO_GIT_OUTPUT struct git_output listed = {0};
    AUTO_STRINGS struct strings names = {0};
    char *digest = job->requirements.base_policy_sha256;
    strings_addf(&names, "%s:chock.zon", job->base);
    if (git_reader_run(&job->reader, GIT_ARGUMENTS("ls-tree", job->base, "chock.zon"), NULL, 0,
                       &listed, error) < 0 ||
        git_reader_each_object(&job->reader, &names, "blob", hash_policy, digest, error) < 0) {
        return -1;
    }
    return listed.length > 0 && digest[0] == '\0'
               ? error_set(error, "the base's chock.zon is not in this clone: fetch it")
               : 0;
}

static int read_repository(struct job *job, const char *range, struct error *error)
{
    if (git_reader_open(NULL, &job->reader, error) < 0 ||
        git_reader_resolve_range(&job->reader, range, job->base, job->head, error) < 0 ||
        commit_range_read(&job->reader, GIT_ARGUMENTS(job->head, "--not", job->base), &job->range,
                          error) < 0) {
        return -1;
    }
    for (size_t index = 0; index < job->range.count; index++) {
        commit_range_add_references(&job->range.commits[index], &job->references);
    }
    strings_sort_unique(&job->references);
    return job->requirements.base_policy ? read_base_policy(job, error) : 0;
}

static int gather(struct job *job, struct error *error)
{
    return job->is_offline
               ? bundle_fetch_from_notes(&job->reader, &job->references, &job->evidence_set, error)
               : bundle_fetch_from_server(&job->profile, &job->references, &job->taken,
                                          &job->evidence_set, error);
}

/* Goes round again while a seal is on its way or the server is away, and there is time. */
static int judge_patiently(struct job *job, struct error *error)
{
    const struct audit audit = {
        .reader = &job->reader,
        .evidence_set = &job->evidence_set,
        .requirements = &job->requirements,
        .missing = job->is_offline ? "whose bundle is not in " NOTES_REF
                                     ". Run 'chock attest', then push and fetch that ref"
                                   : "whose seal has not reached the server. Try --wait",
    };
    size_t judged = SIZE_MAX; /* How many bundles the findings rest on. */
    for (int pause_ms = FIRST_PAUSE_MS;;
         pause_ms = pause_ms * 2 < LONGEST_PAUSE_MS ? pause_ms * 2 : LONGEST_PAUSE_MS) {
        error_clear(error);
        int result = gather(job, error);
        if (result == 0 && judged != job->evidence_set.count) {
            judged = job->evidence_set.count;
            findings_finish(&job->findings);
            if (judge_range(&audit, &job->range, &job->findings, error) < 0) {
                return -1;
            }
        }
        int left_ms = clock_timeout_until(job->deadline_ms);
        if (left_ms == 0 || (result == 0 && !findings_await_seal(&job->findings))) {
            return result;
        }
        if (pause_ms == FIRST_PAUSE_MS) {
            output_note("waiting: %s", result == 0 ? "a seal has not arrived" : error->message);
        }
        poll(NULL, 0, pause_ms < left_ms ? pause_ms : left_ms);
    }
}

static int run(const struct cli_call *call, struct error *error)
{
    CLEANUP(job_finish) struct job job = {0};
    if (read_options(call, &job, error) < 0 ||
        (job.is_offline ? profile_pin_root(cli_value(call, "root"), &job.profile.roots, error)
                        : profile_open(call, &job.profile, error)) < 0 ||
        read_repository(&job, call->arguments.items[0], error) < 0) {
        return -1;
    }
    AUTO_FREE char *root = xstrdup(tuf_roots_newest(&job.profile.roots)->text);
    job.evidence_set.root = root;
    if (judge_patiently(&job, error) < 0) {
        return -1;
    }
    AUTO_JSON cJSON *report = report_create(job.base, job.head, &job.findings);
    if (cli_flag(call, "json")) {
        output_json(report);
    } else if (cli_flag(call, "markdown")) {
        report_print_markdown(report);
    } else {
        report_print_text(report);
    }
    return (int)findings_result(&job.findings);
}

static const struct cli_option options[] = {
    {.name = "require-attested", .help = "fail on an unattested commit"},
    {.name = "require-approver", .help = "fail on work that no person approved"},
    {.name = "approver",
     .value = "OWNER",
     .help = "fail on work not approved on this owner's device",
     .repeats = true},
    {.name = "require-agent-custody", .help = "fail on a seal whose key the developer could use"},
    {.name = "require-card", .help = "fail on a seal that no card signed"},
    {.name = "require-attested-card", .help = "the same, and the card's maker must vouch for it"},
    {.name = "require-base-policy", .help = "fail on work not done under BASE's chock.zon alone"},
    {.name = "wait", .value = "TIME", .help = "how long to wait for a seal on its way: 5m"},
    {.name = "json", .help = "print JSON"},
    {.name = "markdown", .help = "print Markdown, for a pull request"},
    {0},
};

const struct cli_command audit_command = {
    .name = "audit",
    .arguments = "BASE..HEAD",
    .summary = "check a range of commits against the evidence, as a gate for CI",
    .details =
        "With --root and no --server, --config or --token-file it is offline, and reads the\n"
        "bundles that 'chock attest' put in " NOTES_REF ".\n"
        "Exit status: 0 passed, 1 a violation, 2 evidence was unavailable.",
    .options = options,
    .shared_options = profile_options,
    .min_arguments = 1,
    .max_arguments = 1,
    .failure_status = AUDIT_UNAVAILABLE,
    .run = run,
};
