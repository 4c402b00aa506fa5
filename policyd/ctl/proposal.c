#include "policyd/ctl/proposal.h"

#include "common/base/clock.h"
#include "common/base/path.h"
#include "common/cli/output.h"
#include "common/tuf/enrolment.h"
#include "common/tuf/repository.h"
#include "policyd/ctl/ceiling_lint.h"
#include "policyd/ctl/log_tracker.h"

#include <inttypes.h>
#include <string.h>

enum { PROPOSAL_VERSION = 1, PROPOSAL_LIMIT = 2 * TUF_FILES_LIMIT };

int proposal_start(const struct cli_call *call, struct proposal *proposal, struct error *error)
{
    struct profile *profile = &proposal->profile;
    if (profile_open(call, profile, error) < 0 ||
        profile_fetch_latest(profile, &proposal->current, error) < 0) {
        return -1;
    }
    proposal->base = profile->server_release;
    proposal->enrolment = json_copy(tuf_metadata_extension(&proposal->current.targets));
    return 0;
}

bool proposal_server_is_behind(const struct proposal *proposal)
{
    return proposal->current.targets.version > proposal->base ||
           proposal->profile.server_lacks_root;
}

int64_t proposal_next_number(const struct proposal *proposal)
{
    int64_t highest = profile_highest_release(&proposal->profile);
    int64_t current = proposal->current.targets.version; /* Not `base`, which may be unsigned. */
    return (highest > current ? highest : current) + 1;
}

/* The root under which the next release will be verified. */
static const struct tuf_metadata *final_root(const struct proposal *proposal)
{
    return proposal->root.text != NULL ? &proposal->root
                                       : tuf_roots_newest(&proposal->profile.roots);
}

static int start_enrolment(struct proposal *proposal, struct error *error)
{
    AUTO_FREE char *path = path_join(proposal->profile.directory, PROFILE_ENROLMENT_KEY);
    struct public_key key;
    if (keyring_public_key(path, &key, error) < 0) {
        return error_advise(error, "Publish the first release where 'chockctl init' ran");
    }
    proposal->enrolment = json_object();
    json_push(json_set(proposal->enrolment, ENROLMENT_KEYS, json_array()), tuf_key_json(&key));
    return 0;
}

int proposal_name_log(struct proposal *proposal, struct error *error)
{
    AUTO_JSON cJSON *answer = NULL;
    struct public_key key;
    if (json_get(proposal->enrolment, LOG_CONFIG_FIELD) != NULL) {
        return 0;
    }
    if (api_call(&proposal->profile.api, "/v1/log", NULL, &answer, error) < 0 ||
        tuf_key_parse(json_get(answer, "key"), &key, error) < 0) {
        return error_wrap(error, "cannot get the server's log key");
    }
    log_config_set_key(proposal->enrolment, &key);
    return 0;
}

static int make_release(struct proposal *proposal, const struct tuf_ceilings *ceilings,
                        int64_t decided, int64_t expires_ms, struct error *error)
{
    if (tuf_ceilings_check_size(ceilings, error) < 0 ||
        (proposal->enrolment == NULL && start_enrolment(proposal, error) < 0) ||
        proposal_name_log(proposal, error) < 0) {
        return -1;
    }
    tuf_ceilings_copy(&proposal->next.ceilings, ceilings, 0);
    cJSON *body = tuf_build_targets(final_root(proposal), ceilings, NULL,
                                    proposal_next_number(proposal), expires_ms);
    json_set(body, TUF_EXTENSION, json_copy(proposal->enrolment));
    json_set_string(json_get(body, TUF_EXTENSION), "org", final_root(proposal)->org);
    json_set_string(json_get(body, TUF_EXTENSION), "org_id", final_root(proposal)->org_id);
    json_set_integer(json_get(body, TUF_EXTENSION), TUF_DECIDED, decided);
    return tuf_publish(TUF_TARGETS, body, NULL, &proposal->next.targets, error);
}

int proposal_set_release(struct proposal *proposal, const struct tuf_ceilings *ceilings,
                         int64_t expires_ms, struct error *error)
{
    return make_release(proposal, ceilings, proposal_next_number(proposal), expires_ms, error);
}

int proposal_carry_release(struct proposal *proposal, int64_t expires_ms, struct error *error)
{
    const struct tuf_release *current = &proposal->current;
    output_note("this carries forward the ceilings of release %" PRId64, current->targets.version);
    return make_release(proposal, &current->ceilings, tuf_release_decided(current), expires_ms,
                        error);
}

int proposal_check_base(const struct proposal *proposal, struct error *error)
{
    int64_t current = proposal->current.targets.version;
    uint64_t base = (uint64_t)current;
    if (cli_number(proposal->profile.call, "base", 0, INT64_MAX, &base, error) < 0) {
        return -1;
    }
    if ((int64_t)base != current) {
        return error_set(error, "the latest release is %" PRId64 ", and --base says %" PRIu64,
                         current, base);
    }
    return 0;
}

int proposal_sign(struct proposal *proposal, size_t *added, struct error *error)
{
    const struct cli_call *call = proposal->profile.call;
    const char *directory = proposal->profile.directory;
    struct tuf_metadata *root = &proposal->root;
    if (root->text != NULL &&
        (keyring_sign(call, directory, tuf_roots_newest(&proposal->profile.roots), root, added,
                      error) < 0 ||
         keyring_sign(call, directory, root, root, added, error) < 0)) {
        return -1;
    }
    struct tuf_metadata *targets = &proposal->next.targets;
    return targets->text != NULL
               ? keyring_sign(call, directory, final_root(proposal), targets, added, error)
               : 0;
}

static void add_shortfall(const struct tuf_metadata *metadata, const struct tuf_metadata *root,
                          struct strings *wants)
{
    int64_t shortfall = metadata->text != NULL ? tuf_metadata_shortfall(metadata, root) : 0;
    if (shortfall > 0) {
        strings_addf(wants, "%" PRId64 " more of the %s keys of root %" PRId64, shortfall,
                     tuf_role_name(metadata->role), root->version);
    }
}

char *proposal_lacks(const struct proposal *proposal)
{
    AUTO_STRINGS struct strings wants = {0};
    add_shortfall(&proposal->root, tuf_roots_newest(&proposal->profile.roots), &wants);
    add_shortfall(&proposal->root, &proposal->root, &wants);
    add_shortfall(&proposal->next.targets, final_root(proposal), &wants);
    return wants.count > 0 ? strings_join(&wants, ", and ") : NULL;
}

static cJSON *make_request(const struct proposal *proposal)
{
    cJSON *request = json_object();
    json_set_integer(request, "base", proposal->base);
    json_set_integer(request, "release", proposal->next.targets.version);
    cJSON *files = json_set(request, "files", json_object());
    tuf_roots_export(&proposal->profile.roots, files);
    if (proposal->root.text != NULL) {
        tuf_metadata_export(&proposal->root, files);
    }
    tuf_release_export(&proposal->next, files);
    return request;
}

int proposal_write(const struct proposal *proposal, const char *path, struct error *error)
{
    AUTO_JSON cJSON *file = json_object();
    json_set_integer(file, "version", PROPOSAL_VERSION);
    json_set_integer(file, "base", proposal->base);
    json_set_bool(file, "rollback", proposal->is_rollback);
    json_set_string(file, "root", proposal->root.text);
    json_set_string(file, "targets", proposal->next.targets.text);
    json_set_integer(file, "current", proposal->current.targets.version);
    json_set_integer(file, "current_root", tuf_roots_newest(&proposal->profile.roots)->version);
    cJSON *files = json_set(file, "files", json_object());
    tuf_roots_export(&proposal->profile.roots, files);
    tuf_release_export(&proposal->current, files);
    tuf_ceilings_export(&proposal->next.ceilings, files);
    if (json_write_file(path, file, 0644, error) < 0) {
        return -1;
    }
    AUTO_FREE char *lacks = proposal_lacks(proposal);
    if (lacks != NULL) {
        output_line("Nothing is published yet. %s needs %s: run 'chockctl sign' on it.", path,
                    lacks);
    } else {
        output_line("%s is fully signed. Publish it with 'chockctl submit'.", path);
    }
    return 0;
}

static int read_current(struct proposal *proposal, const cJSON *file, struct error *error)
{
    struct profile *profile = &proposal->profile;
    const cJSON *files = json_get(file, "files");
    int64_t number = json_integer(file, "current", 0);
    if (json_need_version(file, PROPOSAL_VERSION, error) < 0 ||
        json_need_integer(file, "base", &proposal->base, error) < 0 ||
        tuf_roots_follow(&profile->roots, files, error) < 0) {
        return -1;
    }
    const struct tuf_metadata *root = tuf_roots_newest(&profile->roots);
    if (json_integer(file, "current_root", 0) != root->version ||
        number < profile_highest_release(profile) ||
        number < json_integer(tuf_metadata_extension(root), "lowest_release", 0)) {
        return error_set(error,
                         "it does not start from the latest root and release. Ask for a new one");
    }
    return number != 0 ? tuf_release_read(root, number, NULL, files, &proposal->current, error) : 0;
}

static int read_changes(struct proposal *proposal, const cJSON *file, struct error *error)
{
    const struct tuf_metadata *trusted = tuf_roots_newest(&proposal->profile.roots);
    const char *root = json_string(file, "root");
    const char *targets = json_string(file, "targets");
    if (root == NULL && targets == NULL) {
        return error_set(error, "it proposes nothing");
    }
    if (root != NULL && (tuf_metadata_parse(TUF_ROOT, root, &proposal->root, error) < 0 ||
                         tuf_root_check_successor(trusted, &proposal->root, error) < 0)) {
        return -1;
    }
    AUTO_JSON cJSON *lineage = tuf_root_lineage(trusted);
    const cJSON *earlier = json_get(tuf_metadata_extension(&proposal->root), TUF_EARLIER_ROOTS);
    if (root != NULL && !cJSON_Compare(earlier, lineage, true)) {
        return error_set(error, "its root names earlier roots that the trusted one does not");
    }
    struct tuf_release *next = &proposal->next;
    if (targets != NULL &&
        (tuf_metadata_parse(TUF_TARGETS, targets, &next->targets, error) < 0 ||
         tuf_metadata_check_org(&next->targets, trusted, error) < 0 ||
         tuf_release_load_ceilings(next, NULL, json_get(file, "files"), error) < 0)) {
        return -1;
    }
    /* Otherwise a widening could be shown against some wider release of the past. */
    if (targets != NULL && next->targets.version != proposal->current.targets.version + 1) {
        return error_set(error,
                         "release %" PRId64 " does not follow the one that it is compared with",
                         next->targets.version);
    }
    return 0;
}

int proposal_read(struct proposal *proposal, const char *path, struct error *error)
{
    AUTO_JSON cJSON *file = NULL;
    if (json_read_file(path, PROPOSAL_LIMIT, &file, error) < 0) {
        return -1;
    }
    if (read_current(proposal, file, error) < 0 || read_changes(proposal, file, error) < 0) {
        return error_wrap(error, "the proposal %s does not verify", path);
    }
    proposal->is_rollback = json_is_true(file, "rollback");
    const struct tuf_ceilings *next = &proposal->next.ceilings;
    return ceiling_lint_check_release(
        next, proposal->is_rollback ? next : &proposal->current.ceilings, error);
}

static void check_receipt(struct proposal *proposal, const cJSON *answer)
{
    struct tuf_release *next = &proposal->next;
    AUTO_LOG_TRACKER struct log_tracker tracker = {.profile = &proposal->profile, .release = next};
    char digest[SHA256_HEX_SIZE];
    next->root_version = tuf_roots_newest(&proposal->profile.roots)->version;
    sha256_hex(next->targets.text, strlen(next->targets.text), digest);
    log_tracker_check_act(&tracker, answer, ENTRY_RELEASE, "sha256", digest);
}

int proposal_submit(struct proposal *proposal, struct error *error)
{
    struct profile *profile = &proposal->profile;
    AUTO_FREE char *lacks = proposal_lacks(proposal);
    if (lacks != NULL) {
        return error_set(error,
                         "this must be signed by %s. Give --key FILE, or write it with --out "
                         "FILE for 'chockctl sign'",
                         lacks);
    }
    AUTO_JSON cJSON *request = make_request(proposal);
    AUTO_JSON cJSON *answer = NULL;
    if (api_call(&profile->api, "/v1/releases", request, &answer, error) < 0 ||
        tuf_roots_follow(&profile->roots, json_get(request, "files"), error) < 0) {
        return -1;
    }
    const struct tuf_metadata *targets = &proposal->next.targets;
    profile_remember(profile, targets->text != NULL ? &proposal->next : &proposal->current);
    if (proposal->root.text != NULL) {
        output_line("Published root %" PRId64 ".", proposal->root.version);
    }
    if (targets->text != NULL) {
        char time[CLOCK_TEXT_SIZE];
        clock_format(targets->expires_ms, time);
        output_line("Published release %" PRId64 ", valid until %s.", targets->version, time);
        check_receipt(proposal, answer);
    }
    return 0;
}

int proposal_conclude(struct proposal *proposal, struct error *error)
{
    const char *path = cli_value(proposal->profile.call, "out");
    size_t added = 0;
    if (proposal_sign(proposal, &added, error) < 0) {
        return -1;
    }
    return path != NULL ? proposal_write(proposal, path, error) : proposal_submit(proposal, error);
}

void proposal_finish(struct proposal *proposal)
{
    json_release(&proposal->enrolment);
    tuf_release_finish(&proposal->next);
    tuf_metadata_finish(&proposal->root);
    tuf_release_finish(&proposal->current);
    profile_finish(&proposal->profile);
}
